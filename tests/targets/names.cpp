// Names that need demangling or qualifying.
#include "work.h"

namespace
{
inline __attribute__((always_inline)) void hidden_helper()
{
    SPIN(0.2);
}
} // namespace

namespace geometry
{
template <typename T> struct Grid {
    NOINLINE void relax(T)
    {
        hidden_helper();
    }
};
} // namespace geometry

int main()
{
    geometry::Grid<double>().relax(1);
}
