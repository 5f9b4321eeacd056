#pragma once

// All that a kernel's source needs. loden_kernel_library compiles that source by g++, for the CPU
// and `sim`, and by nvcc, for CUDA; the patterns and the registration follow the compiler.

#include "loden/framework/creation.h"
#include "loden/framework/lod_tensor.h"
#include "loden/framework/math.h"
#include "loden/framework/operators/registration.h"
#include "loden/framework/operators/typed_operator.h"
#include "loden/framework/patterns/compact.h"
#include "loden/framework/patterns/copy_runs.h"
#include "loden/framework/patterns/for_each.h"
#include "loden/framework/patterns/gather_rows.h"
#include "loden/framework/patterns/map.h"
#include "loden/framework/patterns/map_rows.h"
#include "loden/framework/patterns/mixed.h"
#include "loden/framework/patterns/reduce.h"
#include "loden/framework/patterns/reducers.h"
#include "loden/framework/patterns/scan.h"
#include "loden/framework/patterns/scatter.h"
#include "loden/framework/patterns/sort.h"
#include "loden/framework/patterns/stretches.h"
#include "loden/framework/selected_rows.h"
