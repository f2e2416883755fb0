// A toy key-value server to profile: four workers parse, route and answer made-up requests while
// a fifth thread compacts a log. It runs for three seconds, or as many as its argument says.
//
//     cc -O2 -pthread examples/server.c -o server
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// In a real server these functions would be too large to inline, or in other files.
#define FUNCTION __attribute__((noinline))

enum { WORKERS = 4, KEYS = 4096, TEXT_SIZE = 2048, ROWS = 48 };

typedef struct {
    uint64_t random, checksum;
    char request[TEXT_SIZE], response[TEXT_SIZE], packet[TEXT_SIZE];
    unsigned rows[ROWS];
} Connection;

typedef struct Node {
    unsigned key, value;
    struct Node *left, *right;
} Node;

static Node *index_root;
static atomic_bool is_closing;
static atomic_ulong answered;

static unsigned next_random(uint64_t *state) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(*state >> 33);
}

FUNCTION uint32_t crc32(const char *data, size_t size) {
    uint32_t crc = ~0U;
    for (size_t at = 0; at < size; at++) {
        crc ^= (uint8_t)data[at];
        for (int bit = 0; bit < 8; bit++) crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
    }
    return ~crc;
}

FUNCTION Node *index_build(unsigned first, unsigned end) {
    if (first == end) return NULL;
    unsigned key = first + (end - first) / 2;
    Node *node = malloc(sizeof *node);
    if (!node) abort();
    *node = (Node){key, key * 2654435761U, index_build(first, key), index_build(key + 1, end)};
    return node;
}

FUNCTION unsigned index_lookup(unsigned key) {
    const Node *node = index_root;
    while (node && node->key != key) node = key < node->key ? node->left : node->right;
    return node ? node->value : 0;
}

FUNCTION void receive_request(Connection *connection) {
    unsigned key = next_random(&connection->random);
    snprintf(connection->request, TEXT_SIZE,
             "%s token=%08x [%u,[%u,[7,[11,13],[17,[19,23]]],29],[31,[37,[41,43]]]]",
             key % 3 ? "GET" : "PUT", key, key % KEYS, key % 97);
}

FUNCTION const char *parse_number(const char *text, unsigned *sum) {
    char *end;
    *sum += (unsigned)strtoul(text, &end, 10);
    return end;
}

FUNCTION const char *parse_array(const char *text, unsigned *sum) {
    do text = text[1] == '[' ? parse_array(text + 1, sum) : parse_number(text + 1, sum);
    while (*text == ',');
    return text + 1;
}

FUNCTION unsigned parse_request(const Connection *connection) {
    unsigned sum = 0;
    for (int pass = 0; pass < 8; pass++) parse_array(strchr(connection->request, '['), &sum);
    return sum;
}

FUNCTION uint64_t derive_key(uint64_t secret) {
    for (int round = 0; round < 900; round++) secret = (secret ^ secret >> 29) * 0xbf58476d1ce4e5b9;
    return secret;
}

FUNCTION void authenticate(Connection *connection) {
    connection->checksum += derive_key(crc32(connection->request, 20));
}

FUNCTION int compare_rows(const void *one, const void *other) {
    unsigned left = *(const unsigned *)one, right = *(const unsigned *)other;
    return (left > right) - (left < right);
}

FUNCTION void fetch_rows(Connection *connection, unsigned key) {
    for (unsigned row = 0; row < ROWS; row++)
        connection->rows[row] = index_lookup((key + next_random(&connection->random)) % KEYS);
}

FUNCTION void run_query(Connection *connection, unsigned key) {
    fetch_rows(connection, key);
    qsort(connection->rows, ROWS, sizeof *connection->rows, compare_rows);
    connection->checksum += connection->rows[0];
}

FUNCTION size_t render_json(Connection *connection) {
    size_t size = 0;
    for (unsigned row = 0; row < ROWS; row++)
        size += (size_t)snprintf(connection->response + size, TEXT_SIZE - size, "{\"id\":%u},",
                                 connection->rows[row]);
    return size;
}

FUNCTION size_t handle_get(Connection *connection, unsigned key) {
    run_query(connection, key);
    return render_json(connection) - 1;
}

FUNCTION void append_to_log(Connection *connection) {
    connection->checksum += crc32(connection->response, 600);
}

FUNCTION size_t handle_put(Connection *connection, unsigned key) {
    append_to_log(connection);
    return (size_t)snprintf(connection->response, TEXT_SIZE, "%u", index_lookup(key % KEYS));
}

FUNCTION size_t compress(const char *text, size_t size, char *out) {
    size_t written = 0;
    for (size_t at = 0; at < size; at++) {
        size_t back = 1;
        while (back <= at && back < 8 && text[at - back] != text[at]) back++;
        out[written++] = (char)(back < 8 ? (int)back : text[at]);
    }
    return written;
}

FUNCTION void send_response(Connection *connection, size_t size) {
    size = compress(connection->response, size, connection->packet);
    connection->checksum += crc32(connection->packet, size / 4);
}

FUNCTION void serve_request(Connection *connection) {
    receive_request(connection);
    authenticate(connection);
    unsigned key = parse_request(connection);
    int is_get = connection->request[0] == 'G';
    send_response(connection, is_get ? handle_get(connection, key) : handle_put(connection, key));
    answered++;
}

FUNCTION void *worker_loop(void *seed) {
    Connection connection = {.random = (uintptr_t)seed};
    while (!is_closing) serve_request(&connection);
    return (void *)(uintptr_t)connection.checksum;
}

FUNCTION uint32_t compact_segment(uint64_t *random) {
    unsigned entries[KEYS];
    for (size_t at = 0; at < KEYS; at++) entries[at] = next_random(random);
    qsort(entries, KEYS, sizeof *entries, compare_rows);
    return crc32((const char *)entries, sizeof entries);
}

FUNCTION void *compactor_loop(void *seed) {
    uint64_t random = (uintptr_t)seed, checksum = 0;
    while (!is_closing) {
        for (int segment = 0; segment < 20; segment++) checksum += compact_segment(&random);
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
    }
    return (void *)(uintptr_t)checksum;
}

int main(int count, char **arguments) {
    double seconds = count > 1 ? atof(arguments[1]) : 3;
    index_root = index_build(0, KEYS);
    pthread_t threads[WORKERS + 1];
    for (uintptr_t each = 0; each <= WORKERS; each++)
        if (pthread_create(&threads[each], NULL, each ? worker_loop : compactor_loop, (void *)each))
            return 1;
    nanosleep(&(struct timespec){(time_t)seconds, (long)(seconds * 1e9) % 1000000000}, NULL);
    is_closing = 1;
    for (int each = 0; each <= WORKERS; each++) pthread_join(threads[each], NULL);
    printf("answered %lu requests\n", answered);
}
