/* Six workers share a total. Each works out its slow checksum while it holds the lock, so five are always waiting. */
#include <pthread.h>
#include <stdio.h>

enum {
    WORKERS = 6,
    ITEMS = 40
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long total;

static unsigned long checksum(unsigned long item)
{
    for (int i = 0; i < 1500000; i++)
        item = (item ^ item >> 7) * 6364136223846793005UL + 1;
    return item;
}

static void add_item(unsigned long item)
{
    pthread_mutex_lock(&lock);
    total += checksum(item + total % 2);
    pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
    for (unsigned long item = 0; item < ITEMS; item++)
        add_item(item);
    return unused;
}

int main(void)
{
    pthread_t workers[WORKERS];
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&workers[i], NULL, work, NULL);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    printf("%lu\n", total);
    return 0;
}
