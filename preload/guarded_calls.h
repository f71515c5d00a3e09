/* The functions of libc that a signal can end early or cut short, for all that SA_RESTART does. Each takes up to six
 * integers or pointers, so one wrapper serves them all. */
#pragma once

#include <features.h>

/* clang-format off */

/* A program may test for these, so they must not be there unless libc has them. */
#if __GLIBC_PREREQ(2, 35)
#define PL_NEWER_WAITS(X) X(epoll_pwait2) X(pthread_cond_clockwait) X(sem_clockwait)
#elif __GLIBC_PREREQ(2, 30)
#define PL_NEWER_WAITS(X) X(pthread_cond_clockwait) X(sem_clockwait)
#else
#define PL_NEWER_WAITS(X)
#endif

/* A thread may wait for a deadline in these. */
#define PL_GUARDED_WAITS(X) \
    X(accept) X(accept4) X(clock_nanosleep) X(epoll_pwait) X(epoll_wait) X(eventfd_read) \
    X(msgrcv) X(nanosleep) X(pause) X(poll) X(__poll_chk) X(ppoll) \
    X(__ppoll_chk) X(pselect) X(read) X(__read_chk) X(readv) X(recv) \
    X(__recv_chk) X(recvfrom) X(__recvfrom_chk) X(recvmmsg) X(recvmsg) X(select) \
    X(sem_timedwait) X(sem_wait) X(semop) X(semtimedop) X(sigsuspend) X(sigtimedwait) \
    X(sigwait) X(sigwaitinfo) X(sleep) X(thrd_sleep) X(usleep) PL_NEWER_WAITS(X)

#define PL_GUARDED_TRANSFERS(X) \
    X(close) X(connect) X(copy_file_range) X(fallocate) X(fallocate64) X(getrandom) \
    X(ioctl) X(msgsnd) X(posix_fallocate) X(posix_fallocate64) X(pread) X(pread64) \
    X(__pread_chk) X(__pread64_chk) X(preadv) X(preadv64) X(preadv2) X(preadv64v2) \
    X(pwrite) X(pwrite64) X(pwritev) X(pwritev64) X(pwritev2) X(pwritev64v2) \
    X(send) X(sendfile) X(sendfile64) X(sendmmsg) X(sendmsg) X(sendto) \
    X(splice) X(tcdrain) X(tcsetattr) X(tee) X(vmsplice) X(write) \
    X(writev)

/* clang-format on */

/* Looks them all up, since that can't be done in a signal handler. */
void pl_guarded_calls_find_all(void);
