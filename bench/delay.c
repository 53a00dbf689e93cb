/*
 * A relay on loopback that holds all bytes for a while, each way. It stands in for netem, which not every kernel has,
 * and is in C because Node's timers are no finer than the delay.
 *
 *   delay MICROSECONDS PORT:TARGET...
 *
 * It ends with its standard input. Its writes block, so it suits loads with little in flight.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

enum { MAX_FDS = 64, MAX_PARCELS = 1024, PARCEL_BYTES = 16384, DIAL_ATTEMPTS = 200 };

/* These are indexed by descriptor. A listener has a target, and a connection has a partner. */
static struct pollfd polled[MAX_FDS];
static int targets[MAX_FDS], partners[MAX_FDS], is_shut[MAX_FDS];

/* All wait equally long, so one ring keeps them in order. One without bytes is the end of a stream. */
static struct parcel { uint64_t due; int to; ssize_t length; char bytes[PARCEL_BYTES]; } parcels[MAX_PARCELS];
static uint64_t taken, delivered;

static uint64_t now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static struct sockaddr_in loopback(int port) {
    return (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

static int watch(int fd) {
    if (fd < 0 || fd >= MAX_FDS) errx(1, "no more sockets");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    polled[fd] = (struct pollfd){fd, POLLIN, 0};
    return fd;
}

/* A new leader opens its port a moment after its followers dial, and they would try again if they were refused. */
static void pair(int listener) {
    int from = watch(accept(listener, NULL, NULL)), to = watch(socket(AF_INET, SOCK_STREAM, 0));
    struct sockaddr_in address = loopback(targets[listener]);
    for (int i = 0; i < DIAL_ATTEMPTS && connect(to, (struct sockaddr *)&address, sizeof address); i++) usleep(10000);
    partners[from] = to;
    partners[to] = from;
    is_shut[from] = is_shut[to] = 0;
}

static void take(int fd, uint64_t delay) {
    if (taken - delivered == MAX_PARCELS) errx(1, "too much is in flight");
    struct parcel *parcel = &parcels[taken++ % MAX_PARCELS];
    parcel->length = read(fd, parcel->bytes, PARCEL_BYTES);
    parcel->due = now() + delay;
    parcel->to = partners[fd];
    if (parcel->length <= 0) polled[fd].fd = -1;
}

static void deliver(const struct parcel *parcel) {
    int to = parcel->to;
    if (parcel->length > 0) {
        send(to, parcel->bytes, parcel->length, MSG_NOSIGNAL); /* a failure shows at the next read */
    } else if (is_shut[partners[to]]) {
        close(to);
        close(partners[to]);
    } else {
        shutdown(to, SHUT_WR);
        is_shut[to] = 1;
    }
}

int main(int argc, char **argv) {
    if (argc < 3) errx(2, "usage: delay MICROSECONDS PORT:TARGET...");
    uint64_t delay = 1000ull * atoi(argv[1]);
    prctl(PR_SET_TIMERSLACK, 1);
    for (int fd = 0; fd < MAX_FDS; fd++) polled[fd].fd = -1;
    watch(STDIN_FILENO);
    for (int i = 2; i < argc; i++) {
        int port, fd = watch(socket(AF_INET, SOCK_STREAM, 0));
        if (sscanf(argv[i], "%d:%d", &port, &targets[fd]) != 2) errx(2, "%s is not PORT:TARGET", argv[i]);
        struct sockaddr_in address = loopback(port);
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
        if (bind(fd, (struct sockaddr *)&address, sizeof address) || listen(fd, MAX_FDS)) err(1, "port %d", port);
    }
    while (!polled[STDIN_FILENO].revents) {
        while (delivered < taken && parcels[delivered % MAX_PARCELS].due <= now())
            deliver(&parcels[delivered++ % MAX_PARCELS]);
        int64_t wait = parcels[delivered % MAX_PARCELS].due - now();
        if (wait < 0) wait = 0;
        ppoll(polled, MAX_FDS, delivered < taken ? &(struct timespec){wait / 1000000000, wait % 1000000000} : NULL, NULL);
        for (int fd = 1; fd < MAX_FDS; fd++) {
            if (polled[fd].revents && targets[fd]) pair(fd);
            else if (polled[fd].revents) take(fd, delay);
        }
    }
}
