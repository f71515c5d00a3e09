/* A library for calls.c, built with -DNAME=its_function. It has enough edges to make every table grow. */
#define TEN(call) (call), (call), (call), (call), (call), (call), (call), (call), (call), (call)

void entry(void);

__attribute__((noinline)) static void NAME(void)
{
    __asm__ volatile("" ::: "memory");
}

/* Before the loader has run the constructor of the library that counts. */
__attribute__((constructor)) static void early(void)
{
    __asm__ volatile("" ::: "memory");
}

void entry(void)
{
    TEN(TEN(TEN(NAME())));
    __asm__ volatile("" ::: "memory");
}
