/* Routes made-up requests. It compiles its regular expression again for each one. */
#include <regex.h>
#include <stdio.h>

enum {
    REQUESTS = 50000
};

static int is_user_page(const char *path)
{
    regex_t route;
    regcomp(&route, "^/(users|accounts)/[0-9]{1,9}/(profile|settings|orders)$", REG_EXTENDED | REG_NOSUB);
    int found = !regexec(&route, path, 0, NULL, 0);
    regfree(&route);
    return found;
}

int main(void)
{
    int served = 0;
    for (int i = 0; i < REQUESTS; i++) {
        char path[64];
        snprintf(path, sizeof(path), i % 50 ? "static/%d.png" : "/users/%d/profile", i);
        served += is_user_page(path);
    }
    printf("%d user pages\n", served);
    return 0;
}
