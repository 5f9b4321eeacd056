#pragma once

// Everything for a program that uses tensors and the stock operators.

#include "loden/core/plugin.h"
#include "loden/framework/context.h"
#include "loden/framework/copy.h"
#include "loden/framework/creation.h"
#include "loden/framework/dense_tensor.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/operators/operator.h"
#include "loden/framework/operators/typed_operator.h"
#include "loden/framework/weak_tensor.h"
#include "loden/kernels/dense/dense.h"
#include "loden/kernels/sequence/sequence.h"
#include "loden/memory/copy.h"
#include "loden/memory/default_allocator.h"
#include "loden/memory/mixed_vector.h"
