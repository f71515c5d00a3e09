#include "net/http.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <strings.h>
#include <unistd.h>

#include "base/clock.h"
#include "net/credentials.h"
#include "net/loaded_pages.h"

#define MAX_RETRY_AFTER_SECONDS (INT64_C(24) * 3600)

#define CURL_FUNCTIONS(X) \
    X(global_init) \
    X(free) \
    X(easy_init) \
    X(easy_cleanup) \
    X(easy_setopt) \
    X(easy_perform) \
    X(easy_getinfo) \
    X(easy_strerror) \
    X(slist_append) \
    X(slist_free_all) \
    X(url) \
    X(url_set) \
    X(url_get) \
    X(url_cleanup)

struct curl {
#define DECLARE(name) __typeof__(curl_##name) *name; /* NOLINT(bugprone-macro-parentheses) */
    CURL_FUNCTIONS(DECLARE)
};

struct pl_http {
    struct curl curl;
    CURL *handle;
    char *origin; /* "scheme://host:port". Credentials go nowhere else. */
    char *variable_prefix;
    char reason[CURL_ERROR_SIZE];
};

/* The library stays for the life of the process: TLS libraries don't survive being unloaded. */
static struct pl_error *load(struct curl *curl)
{
    size_t loaded_before = pl_loaded_count();
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (!library)
        return pl_error_new(PL_ERR_UNSUPPORTED, "libcurl can't be loaded (%s); install libcurl4, or libcurl",
                            dlerror());
    bool is_whole = true;
#define FIND(name) is_whole &= (curl->name = dlsym(library, "curl_" #name)) != NULL;
    CURL_FUNCTIONS(FIND)
    if (!is_whole)
        return pl_error_new(PL_ERR_UNSUPPORTED, "this libcurl is too old; install 7.66 or later");

    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER; /* Before 7.84 it has no lock of its own. */
    pthread_mutex_lock(&starting);
    CURLcode code = curl->global_init(CURL_GLOBAL_DEFAULT);
    pthread_mutex_unlock(&starting);
    pl_loaded_release_after(loaded_before);
    return code ? pl_error_new(PL_ERR_UNSUPPORTED, "libcurl can't start: %s", curl->easy_strerror(code)) : NULL;
}

/* `host` is as libcurl gives it: an IPv6 address has brackets. */
static bool is_loopback(const char *host)
{
    struct in_addr address;
    const char *last_label = strrchr(host, '.');
    if (inet_pton(AF_INET, host, &address) == 1)
        return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
    return !strcmp(host, "[::1]") || !strcasecmp(last_label ? last_label + 1 : host, "localhost");
}

/* The caller frees *origin. A URL that can't be read may hold a password, so no error shows it. */
static struct pl_error *find_origin(const struct pl_http *http, const char *url, char **origin, bool *is_local)
{
    const struct curl *curl = &http->curl;
    if (strncasecmp(url, "http://", strlen("http://")) != 0 && strncasecmp(url, "https://", strlen("https://")) != 0)
        return pl_error_new(PL_ERR_USAGE, "the URL must start with http:// or https://");
    /* Anywhere before the query, as a password may hold a slash. */
    if (memchr(url, '@', strcspn(url, "?")))
        return pl_error_new(PL_ERR_USAGE,
                            "the URL holds credentials, which any user could read in the list of processes; put them "
                            "in %s_USER and %s_PASSWORD",
                            http->variable_prefix, http->variable_prefix);
    CURLU *parsed = curl->url();
    char *scheme = NULL, *host = NULL, *port = NULL;
    bool is_valid = parsed && !curl->url_set(parsed, CURLUPART_URL, url, 0) &&
                    !curl->url_get(parsed, CURLUPART_SCHEME, &scheme, 0) &&
                    !curl->url_get(parsed, CURLUPART_HOST, &host, 0) &&
                    !curl->url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
    if (is_valid) {
        *origin = pl_sprintf("%s://%s:%s", scheme, host, port);
        *is_local = is_loopback(host);
    }
    curl->free(scheme);
    curl->free(host);
    curl->free(port);
    curl->url_cleanup(parsed);
    return is_valid ? NULL : pl_error_new(PL_ERR_USAGE, "the URL is malformed; write it as https://HOST:PORT/PATH");
}

struct download {
    struct pl_buffer *body;
    size_t limit;
    bool is_too_long;
};

static size_t take(const char *data, size_t size, size_t count, void *context)
{
    struct download *download = context;
    download->is_too_long = size * count > download->limit - download->body->size;
    if (download->is_too_long)
        return 0;
    pl_buffer_add(download->body, pl_bytes_of(data, size * count));
    return size * count;
}

#define SET(option, value) http->curl.easy_setopt(http->handle, CURLOPT_##option, value)

struct pl_error *pl_http_open(const char *url, const char *variable_prefix, struct pl_http **out)
{
    PL_AUTO(pl_http) http = PL_NEW(struct pl_http);
    http->variable_prefix = pl_strdup(variable_prefix);
    PL_TRY(load(&http->curl));
    bool is_local = false;
    PL_TRY(find_origin(http, url, &http->origin, &is_local));
    PL_AUTO_CREDENTIALS credentials = {0};
    PL_TRY(pl_credentials_read(variable_prefix, &credentials));

    http->handle = http->curl.easy_init();
    if (!http->handle || SET(ERRORBUFFER, http->reason) || SET(NOSIGNAL, 1L) || SET(TCP_KEEPALIVE, 1L) ||
        SET(USERAGENT, "plateau/" PL_VERSION) || SET(WRITEFUNCTION, take) || (is_local && SET(PROXY, "")))
        return pl_error_new(PL_ERR_UNSUPPORTED, "libcurl can't be set up; install a full build of it");

    const char *certificates = getenv("PLATEAU_CA_FILE");
    if (certificates && *certificates) {
        if (access(certificates, R_OK))
            return pl_error_system(errno, "PLATEAU_CA_FILE: %s", certificates);
        if (SET(CAINFO, certificates))
            return pl_error_new(PL_ERR_UNSUPPORTED, "this libcurl can't use PLATEAU_CA_FILE; install one with TLS");
    }
    *out = PL_MOVE(http);
    return NULL;
}

void pl_http_close(struct pl_http *http)
{
    if (!http)
        return;
    if (http->handle)
        http->curl.easy_cleanup(http->handle);
    free(http->origin);
    free(http->variable_prefix);
    free(http);
}

static struct pl_error *check(const struct pl_http *http, const struct pl_http_request *request)
{
    PL_AUTO_FREE char *origin = NULL;
    bool is_local = false;
    PL_TRY(find_origin(http, request->url, &origin, &is_local));
    if (!origin || strcmp(origin, http->origin) != 0)
        return pl_error_new(PL_ERR_USAGE, "a request for another server was given to the client of %s", http->origin);
    for (const char *const *header = request->headers; header && *header; header++) {
        if (!pl_is_header_text(pl_bytes_text(*header)))
            return pl_error_new(PL_ERR_USAGE, "the header %.*s holds a control character",
                                (int)strcspn(*header, ":\r\n"), *header);
    }
    return NULL;
}

static void add_header(const struct pl_http *http, struct curl_slist **headers, const char *header)
{
    *headers = http->curl.slist_append(*headers, header);
    if (!*headers)
        abort(); /* Out of memory. */
}

/* Some TLS libraries raise SIGPIPE when they write to a closed socket. */
static CURLcode perform(struct pl_http *http)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    http->reason[0] = 0;
    CURLcode code = http->curl.easy_perform(http->handle);
    if (!sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

static struct pl_error *explain(const struct pl_http *http, CURLcode code)
{
    /* libcurl quotes a proxy's URL that it can't use, password and all. */
    bool can_show = http->reason[0] && !strchr(http->reason, '@');
    struct pl_error *err =
        pl_error_new(PL_ERR_SYSTEM, "%s: %s", http->origin, can_show ? http->reason : http->curl.easy_strerror(code));
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return pl_error_advise(err, "if the server's certificate is private, name its issuer's in PLATEAU_CA_FILE");
    return err;
}

struct pl_error *pl_http_post(struct pl_http *http, const struct pl_http_request *request,
                              struct pl_http_answer *answer)
{
    answer->status = 0;
    answer->retry_after_ns = answer->body.size = 0;
    PL_TRY(check(http, request));
    PL_AUTO_CREDENTIALS credentials = {0}; /* Read each time, as tokens in files are replaced while we run. */
    PL_TRY(pl_credentials_read(http->variable_prefix, &credentials));

    struct curl_slist *headers = NULL;
    add_header(http, &headers, "Expect:"); /* Or a large body waits a round trip for permission. */
    if (credentials.header.size)
        add_header(http, &headers, pl_buffer_text(&credentials.header));
    for (const char *const *header = request->headers; header && *header; header++)
        add_header(http, &headers, *header);

    struct download download = {.body = &answer->body, .limit = request->answer_limit};
    bool is_set = !SET(URL, request->url) && !SET(HTTPHEADER, headers) && !SET(WRITEDATA, &download) &&
                  !SET(TIMEOUT_MS, (long)PL_MIN(request->timeout_ns / PL_MS + 1, (uint64_t)INT32_MAX)) &&
                  !SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body.size) &&
                  !SET(POSTFIELDS, request->body.size ? (const char *)request->body.data : "");
    CURLcode code = is_set ? perform(http) : CURLE_BAD_FUNCTION_ARGUMENT;
    SET(HTTPHEADER, NULL);
    http->curl.slist_free_all(headers);
    if (code)
        answer->body.size = 0;
    if (download.is_too_long)
        return pl_error_new(PL_ERR_CORRUPT, "%s: the answer is longer than %zu bytes", http->origin, download.limit);
    if (code)
        return explain(http, code);

    long status = 0;
    curl_off_t seconds = 0; /* libcurl turns a date into the time until then. */
    http->curl.easy_getinfo(http->handle, CURLINFO_RESPONSE_CODE, &status);
    http->curl.easy_getinfo(http->handle, CURLINFO_RETRY_AFTER, &seconds);
    answer->status = (int)status;
    answer->retry_after_ns = seconds > 0 ? (uint64_t)PL_MIN(seconds, MAX_RETRY_AFTER_SECONDS) * PL_SECOND : 0;
    if (status / 100 != 2)
        pl_credentials_hide(&credentials, &answer->body);
    return NULL;
}

void pl_http_add_escaped(struct pl_buffer *out, struct pl_bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = text.data[i], letter = byte | 0x20;
        if ((letter >= 'a' && letter <= 'z') || (byte >= '0' && byte <= '9') || (byte && strchr("-._~", byte)))
            pl_buffer_add_byte(out, byte);
        else
            pl_buffer_printf(out, "%%%02X", byte);
    }
}
