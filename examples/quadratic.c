/* Counts repeated order numbers by comparing each with all those before it. */
#include <stdio.h>

enum {
    ORDERS = 30000
};

static unsigned orders[ORDERS];

static int count_repeats(void)
{
    int repeats = 0;
    for (int i = 0; i < ORDERS; i++) {
        for (int j = 0; j < i; j++)
            repeats += orders[j] % 1000003 == orders[i] % 1000003;
    }
    return repeats;
}

int main(void)
{
    for (unsigned i = 0; i < ORDERS; i++)
        orders[i] = i * i * 2654435761U;
    printf("%d repeats\n", count_repeats());
    return 0;
}
