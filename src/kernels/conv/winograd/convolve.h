#pragma once

#include "kernels/conv/convolution.h"
#include "kernels/conv/winograd/plan.h"

namespace kestrel::winograd {

KernelPtr prepare(const Convolution& convolution, const Plan& plan);

}  // namespace kestrel::winograd
