/* Builds and drops small records. No one function stands out, but all of them allocate. */
#include <stdio.h>
#include <stdlib.h>

enum {
    MESSAGES = 6000000
};

struct record {
    struct record *next;
    int value;
};

static struct record *all;

static void keep(struct record *record, int value)
{
    *record = (struct record){all, value};
    all = record;
}

static void read_header(int id)
{
    keep(malloc(1200), id);
}

static void read_body(int id)
{
    keep(malloc(1300), id);
    keep(malloc(1400), id);
}

static void read_footer(int id)
{
    keep(malloc(1500), id);
}

static long drop_all(void)
{
    long sum = 0;
    for (struct record *next; all; all = next) {
        next = all->next;
        sum += all->value;
        free(all);
    }
    return sum;
}

int main(void)
{
    long sum = 0;
    for (int id = 0; id < MESSAGES; id++) {
        read_header(id);
        read_body(id);
        read_footer(id);
        if (id % 8 == 0)
            sum += drop_all();
    }
    printf("%ld\n", sum + drop_all());
    return 0;
}
