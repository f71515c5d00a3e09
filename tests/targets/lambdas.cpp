// Two lambdas. Once they are inlined, GCC gives them one name.
#include "work.h"

int main()
{
    // clang-format off
    auto first = []() __attribute__((always_inline)) { SPIN(0.1); };  // LINE: first
    auto second = []() __attribute__((always_inline)) { SPIN(0.1); }; // LINE: second
    // clang-format on
    first();
    second();
}
