// The older name of the library in @rules_cc//cc/runfiles.
#pragma once

#include "rules_cc/cc/runfiles/runfiles.h"

namespace bazel { namespace tools { namespace cpp { namespace runfiles {
using ::rules_cc::cc::runfiles::Runfiles;
}}}}
