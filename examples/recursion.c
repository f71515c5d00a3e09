/* Counts the paths across a grid, working out the same smaller grids again and again. */
#include <stdio.h>

static long paths(int rows, int columns)
{
    if (!rows || !columns)
        return 1;
    return paths(rows - 1, columns) + paths(rows, columns - 1);
}

int main(void)
{
    printf("%ld paths\n", paths(15, 16));
    return 0;
}
