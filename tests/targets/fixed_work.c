/* fixed_work MILLIONS: that many turns of a loop, split 50, 30 and 20 percent among three functions. Unlike work that
 * watches the clock, it takes longer on a slower machine. With -DSLOWER the last does twice its part: 20% more. */
#include "work.h"

#ifdef SLOWER
#define RENDER_TURNS 400000
#else
#define RENDER_TURNS 200000
#endif

NOINLINE static void parse(void)
{
    SPIN_TURNS(500000);
}

NOINLINE static void lay_out(void)
{
    SPIN_TURNS(300000);
}

NOINLINE static void render(void)
{
    SPIN_TURNS(RENDER_TURNS);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--) {
        parse();
        lay_out();
        render();
    }
    return 0;
}
