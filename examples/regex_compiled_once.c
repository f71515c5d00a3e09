/* regex_per_request.c, mended: the expression is compiled once. */
#include <regex.h>
#include <stdio.h>

enum {
    REQUESTS = 50000
};

static regex_t route;

static int is_user_page(const char *path)
{
    return !regexec(&route, path, 0, NULL, 0);
}

int main(void)
{
    regcomp(&route, "^/(users|accounts)/[0-9]{1,9}/(profile|settings|orders)$", REG_EXTENDED | REG_NOSUB);
    int served = 0;
    for (int i = 0; i < REQUESTS; i++) {
        char path[64];
        snprintf(path, sizeof(path), i % 50 ? "static/%d.png" : "/users/%d/profile", i);
        served += is_user_page(path);
    }
    printf("%d user pages\n", served);
    regfree(&route);
    return 0;
}
