/*
 * The part of load.c that speaks to etcd: its gRPC API, over as much of HTTP/2 as a client on loopback needs.
 * A create or a setData is a Put, a getData is a linearizable Range of one key, and with a watch it is a Watch.
 * The headers of replies are not decoded: a call has succeeded if its stream brought the right message.
 */

enum { DATA = 0, HEADERS = 1, RST_STREAM = 3, SETTINGS = 4, PING = 6, GOAWAY = 7, WINDOW_UPDATE = 8 };
enum { END_STREAM = 1, ACK = 1, END_HEADERS = 4 };
enum { FRAME_HEAD_BYTES = 9, MESSAGE_HEAD_BYTES = 5, WINDOW_BYTES = 1 << 30, FIRST_DYNAMIC_INDEX = 62 };

enum header { PUT, RANGE, WATCH, AUTHORITY, CONTENT_TYPE, TE };
static const char *const HEADER_TEXTS[HTTP2_HEADER_KINDS][2] = {
    {":path", "/etcdserverpb.KV/Put"}, {":path", "/etcdserverpb.KV/Range"}, {":path", "/etcdserverpb.Watch/Watch"},
    {":authority", "localhost"},       {"content-type", "application/grpc"}, {"te", "trailers"}};

static void put_byte(struct buffer *out, uint8_t byte) {
    put_raw(out, &byte, 1);
}

/* Both HPACK and protobuf count up to 126 bytes in one byte. */
static void put_short(struct buffer *out, const void *bytes, size_t length) {
    if (length > 126) die("a value for etcd may have at most 126 bytes");
    put_byte(out, length);
    put_raw(out, bytes, length);
}

static void put_field(struct buffer *out, int number, const void *bytes, size_t length) {
    put_byte(out, number << 3 | 2);
    put_short(out, bytes, length);
}

static void put_frame(struct connection *c, int type, int flags, int stream, const void *bytes, size_t length) {
    put_int(&c->out, length << 8 | type);
    put_byte(&c->out, flags);
    put_int(&c->out, stream);
    put_raw(&c->out, bytes, length);
}

/* In full the first time, and then by its place in the server's table, as gRPC's own clients do. */
static void put_header(struct connection *c, struct buffer *out, enum header header) {
    int *number = &c->http2.header_numbers[header];
    if (*number) return put_byte(out, 0x80 | (FIRST_DYNAMIC_INDEX + c->http2.header_count - *number));
    *number = ++c->http2.header_count;
    put_byte(out, 0x40);
    for (int i = 0; i < 2; i++) put_short(out, HEADER_TEXTS[header][i], strlen(HEADER_TEXTS[header][i]));
}

static void etcd_put_greeting(struct connection *c) {
    /* The server's window is not tracked. It starts at 64 KiB, and is topped up once a quarter is used. */
    if (options.depth > 256) die("at most 256 requests may be in flight to etcd");
    put_raw(&c->out, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 24);
    put_frame(c, SETTINGS, 0, 0, "\0\4\x40\0\0\0", 6); /* each stream's window is WINDOW_BYTES */
    put_frame(c, WINDOW_UPDATE, 0, 0, &(uint32_t){htonl(WINDOW_BYTES)}, 4);
}

/* Replies come in any order, so here `in_flight` is no ring. A free place has the stream 0. */
static struct request *request_on(struct connection *c, int stream) {
    for (int i = 0; i < options.depth; i++)
        if (c->in_flight[i].stream == stream) return &c->in_flight[i];
    die("no request is on stream %d", stream);
}

static void etcd_put_request(struct connection *c, int op, int key, int path_length) {
    static struct buffer part;
    enum header method = op != OP_GET_DATA ? PUT : c->watching ? WATCH : RANGE;
    int stream = 2 * ++c->sent - 1;
    part.length = 0;
    put_raw(&part, "\x83\x86", 2); /* POST and http */
    put_header(c, &part, method);
    for (enum header header = AUTHORITY; header <= TE; header++) put_header(c, &part, header);
    put_frame(c, HEADERS, END_HEADERS, stream, part.bytes, part.length);

    part.length = 0;
    put_raw(&part, "\0\0\0\0\0", MESSAGE_HEAD_BYTES); /* not compressed, and the length */
    if (method == WATCH) put_raw(&part, (uint8_t[]){1 << 3 | 2, 2 + path_length}, 2); /* create_request */
    put_field(&part, 1, key_path(key), path_length);
    if (method == PUT) put_field(&part, 2, value, options.size);
    part.bytes[MESSAGE_HEAD_BYTES - 1] = part.length - MESSAGE_HEAD_BYTES;
    put_frame(c, DATA, method == WATCH ? 0 : END_STREAM, stream, part.bytes, part.length);
    if (method == WATCH) c->http2.watch_stream = stream;
    *request_on(c, 0) = (struct request){op, key, path_length, now, stream, false};
}

static bool has_pair(const uint8_t *message, int length, int key) {
    return memmem(message, length, key_path(key), KEY_LENGTH) && memmem(message, length, value, options.size);
}

static void finish_call(struct connection *c, struct request *request) {
    if (request->is_right) record(now - request->sent_at);
    else count_error("failed call or wrong reply; opcode", request->op);
    request->stream = 0;
    c->answered++;
    outstanding--;
}

static void on_message(struct connection *c, int stream, const uint8_t *bytes, int length) {
    if (length <= MESSAGE_HEAD_BYTES || int_at(bytes + 1) != length - MESSAGE_HEAD_BYTES) die("a message was split");
    bool is_watch = stream == c->http2.watch_stream;
    if (is_watch && c->answered == c->sent) return on_notification(c, has_pair(bytes, length, 0), length);
    struct request *request = request_on(c, stream);
    if (is_watch) request->is_right = !memcmp(bytes + length - 2, "\x18\1", 2); /* created */
    else if (request->op == OP_GET_DATA) request->is_right = has_pair(bytes, length, request->key);
    else request->is_right = bytes[MESSAGE_HEAD_BYTES] == (1 << 3 | 2); /* the header, which is all that a Put has */
    if (is_watch) finish_call(c, request);
}

static size_t etcd_take_frame(struct connection *c, const uint8_t *bytes, size_t available) {
    if (available < FRAME_HEAD_BYTES) return 0;
    size_t length = (uint32_t)int_at(bytes) >> 8;
    if (available < FRAME_HEAD_BYTES + length) return 0;
    int type = bytes[3], flags = bytes[4], stream = int_at(bytes + 5);
    const uint8_t *body = bytes + FRAME_HEAD_BYTES;
    if (type == GOAWAY) die("etcd ended a connection; code %d", int_at(body + 4));
    if (type == RST_STREAM && int_at(body)) die("etcd reset a stream; code %d", int_at(body));
    if (type == PING && !(flags & ACK)) put_frame(c, PING, ACK, 0, body, length);
    if (type == SETTINGS && !(flags & ACK)) put_frame(c, SETTINGS, ACK, 0, "", 0);
    if (type == SETTINGS && c->stage == GREETING) on_ready(c);
    if (type == HEADERS && flags & END_STREAM) finish_call(c, request_on(c, stream));
    if (type == DATA) on_message(c, stream, body, length);
    if (type == DATA && (c->http2.uncredited_bytes += length) > WINDOW_BYTES / 2) {
        put_frame(c, WINDOW_UPDATE, 0, 0, &(uint32_t){htonl(c->http2.uncredited_bytes)}, 4);
        c->http2.uncredited_bytes = 0;
    }
    return FRAME_HEAD_BYTES + length;
}
