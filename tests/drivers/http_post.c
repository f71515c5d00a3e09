/* http_post URL [HEADER...]: for each line of standard input, posts it to URL, or to $OTHER_URL, through one client,
 * and prints the status, the seconds to wait and the answer, or the error. Credentials are in TEST_USER and the like.
 */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "net/http.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    PL_AUTO(pl_http) http = NULL;
    PL_AUTO(pl_error) refusal = pl_http_open(argv[1], "TEST", &http);
    if (refusal) {
        printf("error: %s\n", refusal->message);
        return 1;
    }
    const char *other_url = getenv("OTHER_URL"), *timeout_ms = getenv("TIMEOUT_MS");
    PL_AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, stdin)) > 0;) {
        struct pl_http_request request = {
            .url = other_url ? other_url : argv[1],
            .headers = (const char *const *)argv + 2,
            .body = pl_bytes_of(line, (size_t)size - 1),
            .timeout_ns = strtoull(timeout_ms ? timeout_ms : "60000", NULL, 10) * PL_MS,
            .answer_limit = 1000,
        };
        struct pl_http_answer answer = {0};
        PL_AUTO(pl_error) err = pl_http_post(http, &request, &answer);
        if (err)
            printf("error: %s\n", err->message);
        else
            printf("%d %" PRIu64 " %s\n", answer.status, answer.retry_after_ns / PL_SECOND,
                   pl_buffer_text(&answer.body));
        fflush(stdout);
        pl_buffer_fini(&answer.body);
    }
    return 0;
}
