#pragma once

// All that a test of an operator needs. docs/testing.md is the guide.

#include <gmock/gmock.h>

#include "loden/framework/creation.h"
#include "loden/framework/operators/typed_operator.h"
#include "loden/tests/kit/array.h"
#include "loden/tests/kit/counting_pool.h"
#include "loden/tests/kit/errors.h"
#include "loden/tests/kit/gradient.h"
#include "loden/tests/kit/layouts.h"
#include "loden/tests/kit/matchers.h"
#include "loden/tests/kit/reference.h"
#include "loden/tests/kit/subject.h"
#include "loden/tests/kit/targets.h"
#include "loden/tests/kit/tensors.h"
#include "loden/tests/kit/usage.h"
