/* The functions of libc that a signal can end early or cut short, for all that SA_RESTART does. Each takes up to six
 * integers or pointers, so one wrapper serves them all. */
#pragma once

/* clang-format off */

/* A thread may wait for a deadline in these. */
#define PL_GUARDED_WAITS(X) \
    X(accept) X(accept4) X(aio_suspend) X(clock_nanosleep) X(epoll_pwait) \
    X(epoll_pwait2) X(epoll_wait) X(eventfd_read) X(mq_receive) X(mq_timedreceive) \
    X(msgrcv) X(nanosleep) X(pause) X(poll) X(__poll_chk) \
    X(ppoll) X(__ppoll_chk) X(pselect) X(pthread_cond_clockwait) X(read) \
    X(__read_chk) X(readv) X(recv) X(__recv_chk) X(recvfrom) \
    X(__recvfrom_chk) X(recvmmsg) X(recvmsg) X(select) X(sem_clockwait) \
    X(sem_timedwait) X(sem_wait) X(semop) X(semtimedop) X(sigsuspend) \
    X(sigtimedwait) X(sigwait) X(sigwaitinfo) X(sleep) X(thrd_sleep) \
    X(usleep)

#define PL_GUARDED_TRANSFERS(X) \
    X(connect) X(copy_file_range) X(getrandom) X(ioctl) X(msgsnd) \
    X(pread) X(pread64) X(__pread_chk) X(__pread64_chk) X(preadv2) \
    X(preadv64v2) X(pwritev2) X(pwritev64v2) X(send) X(sendfile) \
    X(sendfile64) X(sendmmsg) X(sendmsg) X(sendto) X(splice) \
    X(tcdrain) X(tee) X(vmsplice) X(write) X(writev)

/* clang-format on */

/* Looks them all up, since that can't be done in a signal handler. */
void pl_guarded_calls_find_all(void);
