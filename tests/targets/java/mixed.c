/* The native methods of shop.Mixed, shop.Blocked and shop.Future. */
#include <dlfcn.h>
#include <jni.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>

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
JNIEXPORT void Java_shop_Blocked_doze(JNIEnv *java, jclass blocked)
{
    poll(NULL, 0, -1);
    state++;
}

JNIEXPORT void Java_shop_Future_claimVersion(JNIEnv *java, jclass future, jint version)
{
    struct entry {
        const char *type, *field, *field_type;
        long is_static, offset;
        int *address;
    } **table = dlsym(RTLD_DEFAULT, "gHotSpotVMStructs");
    for (struct entry *entry = *table; entry->type; entry++) {
        if (!strcmp(entry->field, "_vm_major_version"))
            *entry->address = version;
    }
}

/* Loaded as an agent, it closes the process to outsiders before any Java runs. */
JNIEXPORT jint Agent_OnLoad(JavaVM *jvm, char *options, void *reserved)
{
    return prctl(PR_SET_DUMPABLE, 0);
}
