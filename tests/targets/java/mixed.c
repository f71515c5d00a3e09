/* The native methods of shop.Mixed. */
#include <jni.h>
#include <poll.h>

static volatile unsigned long state = 1;

__attribute__((noinline)) static void grind(void)
{
    for (int i = 0; i < 20000; i++)
        state = state * 6364136223846793005 + 1;
}

JNIEXPORT void Java_shop_Mixed_crunch(JNIEnv *java, jclass mixed)
{
    grind();
    state++;
}

JNIEXPORT void Java_shop_Mixed_relay(JNIEnv *java, jclass mixed)
{
    (*java)->CallStaticVoidMethod(java, mixed, (*java)->GetStaticMethodID(java, mixed, "calledBack", "()V"));
    state++;
}

/* No function on the way to this system call saves the frame pointer. */
JNIEXPORT void Java_shop_Mixed_doze(JNIEnv *java, jclass mixed)
{
    poll(NULL, 0, 200);
    state++;
}
