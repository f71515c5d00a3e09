#include "store/push/pyroscope_labels.h"

#include <ctype.h>

#include "codec/protobuf.h"

enum {
    SERIES_LABEL = 1,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
};

enum {
    NAME_LIMIT = 1024,
    VALUE_LIMIT = 2048,
    /* Of 30. The rest are for __name__, __delta__, the samples' two, and what the server adds before it counts. */
    TAG_LIMIT = 24,
};

#define SERVICE_NAME "service_name"

char *pl_pyroscope_name(const char *text)
{
    struct pl_buffer name = {0};
    if (!*text || isdigit((unsigned char)*text))
        pl_buffer_add_byte(&name, '_');
    for (; *text; text++)
        pl_buffer_add_byte(&name, isascii(*text) && isalnum(*text) ? (uint8_t)*text : '_');
    if (pl_bytes_starts_with(pl_buffer_bytes(&name), PL_LITERAL("__"))) { /* Those are the server's. */
        PL_AUTO_BUFFER reserved = name;
        name = (struct pl_buffer){0};
        pl_buffer_printf(&name, "label%s", pl_buffer_text(&reserved));
    }
    name.size = PL_MIN(name.size, (size_t)NAME_LIMIT);
    return pl_buffer_text(&name);
}

bool pl_pyroscope_add_label(struct pl_buffer *series, const char *name, const char *value)
{
    size_t start = pl_proto_open(series, SERIES_LABEL);
    pl_proto_add_bytes(series, LABEL_NAME, pl_bytes_text(name));
    bool is_whole = pl_proto_add_string_within(series, LABEL_VALUE, pl_bytes_text(value), VALUE_LIMIT);
    pl_proto_close(series, start);
    return is_whole;
}

static bool is_new(struct pl_strings *names, const char *name)
{
    size_t known = pl_strings_count(names);
    return pl_strings_intern(names, pl_bytes_text(name)) == known;
}

/* The user's own "service_name" comes before the service, which the agent may have made up. */
static const struct pl_tag *find_service(struct pl_tags tags)
{
    const struct pl_tag *service = NULL;
    for (size_t i = 0; i < tags.count; i++) {
        const struct pl_tag *tag = &tags.items[i];
        if (*tag->value && (!strcmp(tag->key, SERVICE_NAME) || (!service && !strcmp(tag->key, PL_TAG_SERVICE))))
            service = tag;
    }
    return service;
}

static void add_tag(struct pl_buffer *out, struct pl_strings *names, struct pl_tag tag, const struct pl_log *log)
{
    PL_AUTO_FREE char *name = pl_pyroscope_name(tag.key);
    if (pl_strings_count(names) > TAG_LIMIT)
        pl_log(log, PL_LOG_WARNING, "the label %.80s isn't sent to Pyroscope, which has room for %d", tag.key,
               TAG_LIMIT);
    else if (!is_new(names, name))
        pl_log(log, PL_LOG_WARNING, "the label %.80s isn't sent to Pyroscope, where another is called %.80s", tag.key,
               name);
    else if (!pl_pyroscope_add_label(out, name, tag.value))
        pl_log(log, PL_LOG_WARNING, "the label %.80s is cut to %d bytes for Pyroscope", tag.key, VALUE_LIMIT);
}

void pl_pyroscope_labels_init(struct pl_pyroscope_labels *labels, struct pl_tags tags, const struct pl_log *log)
{
    struct pl_strings names = {0};
    const struct pl_tag *service = find_service(tags);
    add_tag(&labels->encoded, &names, (struct pl_tag){SERVICE_NAME, service ? service->value : "unspecified"}, log);
    for (int standard = 1; standard >= 0; standard--) {
        for (size_t i = 0; i < tags.count; i++) {
            const struct pl_tag *tag = &tags.items[i];
            bool is_standard = !strcmp(tag->key, PL_TAG_HOST) || !strcmp(tag->key, PL_TAG_VERSION);
            if (is_standard == standard && tag != service && *tag->value)
                add_tag(&labels->encoded, &names, *tag, log);
        }
    }
    /* Each set of values becomes a series, of which a tenant may have 5,000. So threads and locks stay out. */
    const char **kept = labels->of_samples;
    if (is_new(&names, "process_name"))
        *kept++ = "process_name";
    if (is_new(&names, PL_LABEL_REASON))
        *kept = PL_LABEL_REASON;
    pl_strings_fini(&names);
}

void pl_pyroscope_labels_fini(struct pl_pyroscope_labels *labels)
{
    pl_buffer_fini(&labels->encoded);
}
