#include "cli/query_time.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "base/clock.h"
#include "model/amount.h"

#define DIGITS "0123456789"
#define LAST_SECOND (INT64_MAX / (int64_t)PL_SECOND - 1)

enum {
    MINUTE_S = 60,
    HOUR_S = 60 * MINUTE_S,
    DAY_S = 24 * HOUR_S,
};

static struct tm local_time(uint64_t unix_ns)
{
    tzset();
    struct tm time;
    localtime_r(&(time_t){(time_t)(unix_ns / PL_SECOND)}, &time);
    return time;
}

static bool parse_length(const char *text, uint64_t *out_ns)
{
    *out_ns = 0;
    do {
        size_t number = strspn(text, DIGITS "."), unit = strspn(text + number, "smhdw");
        PL_AUTO_FREE char *part = pl_strndup(text, number + unit);
        uint64_t part_ns;
        if (!number || !unit || !pl_time_parse(part, &part_ns) || (*out_ns += part_ns) > INT64_MAX)
            return false;
        text += number + unit;
    } while (*text);
    return true;
}

static bool skip(const char **text, const char *any_of)
{
    bool is_there = **text && strchr(any_of, **text);
    *text += is_there;
    return is_there;
}

static bool take_digits(const char **text, size_t count, int most, int *out)
{
    if (strspn(*text, DIGITS) < count)
        return false;
    for (*out = 0; count--;)
        *out = *out * 10 + *(*text)++ - '0';
    return *out <= most;
}

static uint64_t take_fraction_ns(const char **text)
{
    uint64_t ns = 0;
    if (**text && isdigit((unsigned char)(*text)[1]) && skip(text, ".,")) {
        for (uint64_t worth = PL_SECOND / 10; isdigit((unsigned char)**text); worth /= 10)
            ns += worth * (uint64_t)(*(*text)++ - '0');
    }
    return ns;
}

static bool take_date(const char **text, struct tm *time)
{
    if (!take_digits(text, 4, 9999, &time->tm_year) || !skip(text, "-") || !take_digits(text, 2, 12, &time->tm_mon) ||
        !skip(text, "-") || !take_digits(text, 2, 31, &time->tm_mday))
        return false;
    time->tm_year -= 1900;
    time->tm_mon--;
    struct tm real = *time;
    timegm(&real);
    return real.tm_mon == time->tm_mon;
}

static bool take_clock(const char **text, struct tm *time, uint64_t *fraction_ns)
{
    if (!take_digits(text, 2, 23, &time->tm_hour) || !skip(text, ":") || !take_digits(text, 2, 59, &time->tm_min))
        return false;
    if (!skip(text, ":"))
        return true;
    bool is_valid = take_digits(text, 2, 59, &time->tm_sec);
    *fraction_ns = take_fraction_ns(text);
    return is_valid;
}

/* All that is left of the text. */
static bool parse_zone(const char *text, int *east_s)
{
    skip(&text, " ");
    int sign = *text == '-' ? -1 : 1, hours = 0, minutes = 0;
    if (!strcasecmp(text, "Z") || !strcasecmp(text, "UTC"))
        text = "";
    else if (!skip(&text, "+-") || !take_digits(&text, 2, 23, &hours) ||
             ((skip(&text, ":") || *text) && !take_digits(&text, 2, 59, &minutes)))
        return false;
    *east_s = sign * (hours * HOUR_S + minutes * MINUTE_S);
    return !*text;
}

/* Dates beyond what a store can hold are as good as its ends. */
static uint64_t to_ns(time_t seconds, uint64_t fraction_ns)
{
    return seconds < 0 ? 0 : (uint64_t)PL_MIN(seconds, LAST_SECOND) * PL_SECOND + fraction_ns;
}

static bool parse_iso(const char *text, uint64_t *out_ns)
{
    struct tm time = {.tm_isdst = -1};
    uint64_t fraction_ns = 0;
    int east_s = 0;
    if (!take_date(&text, &time))
        return false;
    if (*text && isdigit((unsigned char)text[1]) && skip(&text, "Tt ") && !take_clock(&text, &time, &fraction_ns))
        return false;
    if (*text && !parse_zone(text, &east_s))
        return false;
    *out_ns = to_ns(*text ? timegm(&time) - east_s : mktime(&time), fraction_ns);
    return true;
}

static bool parse_seconds(const char *text, uint64_t *out_ns)
{
    if (!skip(&text, "@") || !isdigit((unsigned char)*text))
        return false;
    long long seconds = strtoll(text, NULL, 10);
    text += strspn(text, DIGITS);
    *out_ns = to_ns(seconds, take_fraction_ns(&text));
    return !*text && seconds <= LAST_SECOND;
}

/* The midnight at which the last such day began. */
static bool parse_day(const char *text, uint64_t now_ns, uint64_t *out_ns)
{
    static const char *const weekdays[] = {"sunday",   "monday", "tuesday", "wednesday",
                                           "thursday", "friday", "saturday"};
    struct tm now = local_time(now_ns);
    int days_ago = !strcasecmp(text, "today") ? 0 : !strcasecmp(text, "yesterday") ? 1 : -1;
    for (int i = 0; i < 7; i++)
        days_ago = strcasecmp(text, weekdays[i]) ? days_ago : (now.tm_wday + 7 - i) % 7;
    struct tm day = {.tm_year = now.tm_year, .tm_mon = now.tm_mon, .tm_mday = now.tm_mday - days_ago, .tm_isdst = -1};
    *out_ns = to_ns(mktime(&day), 0);
    return days_ago >= 0;
}

struct pl_error *pl_moment_read(const struct pl_arguments *arguments, const char *name, uint64_t now_ns,
                                uint64_t *out_ns)
{
    const char *text = pl_arguments_text(arguments, name);
    uint64_t ago_ns = 0;
    if (text && (!strcasecmp(text, "now") || parse_length(text, &ago_ns)))
        *out_ns = pl_excess(now_ns, ago_ns);
    else if (text && !parse_iso(text, out_ns) && !parse_seconds(text, out_ns) && !parse_day(text, now_ns, out_ns))
        return pl_error_new(PL_ERR_USAGE,
                            "--%s takes a time ago such as 2h or 7d, a day such as tuesday, or a real date such as "
                            "2025-03-14, 2025-03-14T09:30 or 2025-03-14T09:30:00+01:00, not \"%s\"",
                            name, text);
    return NULL;
}

struct pl_error *pl_length_read(const struct pl_arguments *arguments, const char *name, uint64_t *out_ns)
{
    const char *text = pl_arguments_text(arguments, name);
    if (!text || (parse_length(text, out_ns) && *out_ns >= PL_MS))
        return NULL;
    return pl_error_new(PL_ERR_USAGE, "--%s takes a length of time such as 30s, 15m, 1h or 7d, not \"%s\"", name, text);
}

void pl_moment_add(struct pl_buffer *out, const char *format, uint64_t unix_ns)
{
    enum {
        ROOM = 128
    };
    struct tm time = local_time(unix_ns);
    char *room = (char *)pl_buffer_room(out, ROOM);
    out->size += strftime(room, ROOM, format, &time);
}

void pl_moment_add_iso(struct pl_buffer *out, uint64_t unix_ns)
{
    pl_moment_add(out, "%FT%T", unix_ns);
    unsigned milliseconds = (unsigned)(unix_ns % PL_SECOND / PL_MS);
    if (milliseconds)
        pl_buffer_printf(out, ".%03u", milliseconds);
    long east_s = local_time(unix_ns).tm_gmtoff;
    if (east_s)
        pl_buffer_printf(out, "%c%02ld:%02ld", east_s < 0 ? '-' : '+', labs(east_s) / HOUR_S,
                         labs(east_s) % HOUR_S / MINUTE_S);
    else
        pl_buffer_add_byte(out, 'Z');
}

void pl_moment_add_range(struct pl_buffer *out, uint64_t from_ns, uint64_t to_ns)
{
    struct tm from = local_time(from_ns), to = local_time(to_ns);
    pl_moment_add(out, from.tm_gmtoff == to.tm_gmtoff ? "%a %F %T to " : "%a %F %T %Z to ", from_ns);
    pl_moment_add(out, from.tm_year == to.tm_year && from.tm_yday == to.tm_yday ? "%T %Z" : "%a %F %T %Z", to_ns);
}

void pl_length_add(struct pl_buffer *out, uint64_t ns)
{
    double seconds = (double)ns / PL_SECOND;
    if (seconds >= 2 * DAY_S)
        pl_buffer_printf(out, "%.10g days", round(10 * seconds / DAY_S) / 10);
    else if (seconds >= HOUR_S)
        pl_buffer_printf(out, "%.3g h", seconds / HOUR_S);
    else if (seconds >= MINUTE_S)
        pl_buffer_printf(out, "%.3g min", seconds / MINUTE_S);
    else
        pl_amount_add_duration(out, (int64_t)ns);
}

uint64_t pl_moment_align(uint64_t unix_ns, uint64_t step_ns)
{
    struct tm time = local_time(unix_ns);
    uint64_t seconds = (uint64_t)time.tm_hour * HOUR_S + (uint64_t)time.tm_min * MINUTE_S + (uint64_t)time.tm_sec;
    return pl_excess(unix_ns, (seconds * PL_SECOND + unix_ns % PL_SECOND) % step_ns);
}
