#include "store/sqlite/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    APPLICATION_ID = 0x706c6174, /* "plat" */
    PRIVATE_MODE = 0600,
    SET_UP_TRIES = 500,
};

/* A released step never changes. */
static const char *const steps[] = {
    "CREATE TABLE texts (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, text BLOB NOT NULL);"
    "CREATE INDEX texts_by_hash ON texts (hash);"
    "CREATE TABLE frames (id INTEGER PRIMARY KEY, record BLOB NOT NULL UNIQUE);"
    "CREATE TABLE stacks (first INTEGER PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE branches (parent INTEGER, frame INTEGER, id INTEGER NOT NULL, PRIMARY KEY (parent, frame))"
    " WITHOUT ROWID;"
    "CREATE TABLE contexts (id INTEGER PRIMARY KEY, record BLOB NOT NULL UNIQUE);"
    "CREATE TABLE series (id INTEGER PRIMARY KEY, labels BLOB NOT NULL, layout BLOB NOT NULL, UNIQUE (labels, layout));"
    "CREATE TABLE flushes (id INTEGER PRIMARY KEY, token INTEGER NOT NULL UNIQUE, series INTEGER NOT NULL,"
    " start_ns INTEGER NOT NULL, duration_ns INTEGER NOT NULL, lost INTEGER NOT NULL);"
    "CREATE INDEX flushes_by_start ON flushes (start_ns);"
    "CREATE TABLE samples (flush INTEGER PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE upkeep (collections INTEGER NOT NULL, uncollected INTEGER NOT NULL);"
    "INSERT INTO upkeep VALUES (0, 0);",
};

const struct pl_schema pl_schema_current = {steps, PL_COUNT(steps)};

/* Within a transaction. */
static uint64_t version_of(const struct pl_schema *schema, struct pl_database *database)
{
    uint64_t application = PL_ASK(database, "PRAGMA application_id"), version = PL_ASK(database, "PRAGMA user_version");
    if (application != APPLICATION_ID && (application || version || PL_ASK(database, "SELECT 1 FROM sqlite_master")))
        pl_database_fail(database, pl_error_new(PL_ERR_UNSUPPORTED, "an SQLite database, but not a plateau store; "
                                                                    "name another file"));
    if (version > schema->version)
        pl_database_fail(database, pl_error_new(PL_ERR_UNSUPPORTED,
                                                "the store is of version %" PRIu64 ", and this plateau knows "
                                                "versions up to %zu; use a newer plateau",
                                                version, schema->version));
    return version;
}

void pl_schema_begin(const struct pl_schema *schema, struct pl_database *database, bool for_writing)
{
    pl_database_run(database, for_writing ? "BEGIN IMMEDIATE" : "BEGIN");
    version_of(schema, database);
}

static struct pl_error *read_version(const struct pl_schema *schema, struct pl_database *database, uint64_t *version)
{
    pl_database_run(database, "BEGIN");
    *version = version_of(schema, database);
    return pl_database_finish(database);
}

static struct pl_error *upgrade(const struct pl_schema *schema, struct pl_database *database)
{
    pl_database_run(database, "BEGIN IMMEDIATE");
    for (uint64_t version = version_of(schema, database); version < schema->version; version++)
        pl_database_run(database, schema->steps[version]);
    PL_AUTO_FREE char *stamp =
        pl_sprintf("PRAGMA application_id = %d; PRAGMA user_version = %zu", APPLICATION_ID, schema->version);
    pl_database_run(database, stamp);
    return pl_database_finish(database);
}

/* Small pages waste little beside blobs of a kilobyte or two. SQLite doesn't wait for the lock that starting a log
 * needs, and agents that start together do collide there. */
static struct pl_error *set_up(struct pl_database *database, bool is_new)
{
    for (int tries = 1;; tries++) {
        if (is_new)
            pl_database_run(database, "PRAGMA page_size = 512; PRAGMA auto_vacuum = INCREMENTAL");
        pl_database_run(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                                  "PRAGMA wal_autocheckpoint = 1000; PRAGMA journal_size_limit = 1048576");
        uint64_t began_ns = pl_now_ns();
        struct pl_error *err = pl_database_finish(database);
        if (!err || err->number != EBUSY || tries == SET_UP_TRIES)
            return err;
        pl_error_free(err);
        usleep(1000 + began_ns % 20000);
    }
}

/* In a folder such as /tmp, anybody could have made these, in order to read what we write. The rule is that of the
 * kernel's protected_regular. */
static struct pl_error *check_owners(const char *path)
{
    static const char *const endings[] = {"", "-wal", "-shm", "-journal"};
    const char *slash = strrchr(path, '/');
    PL_AUTO_FREE char *parent = pl_sprintf("%.*s.", slash ? (int)(slash - path) + 1 : 0, path);
    struct stat folder, file;
    if (stat(parent, &folder) || !(folder.st_mode & S_ISVTX) || !(folder.st_mode & S_IWOTH))
        return NULL;
    for (size_t i = 0; i < PL_COUNT(endings); i++) {
        PL_AUTO_FREE char *name = pl_sprintf("%s%s", path, endings[i]);
        if (!lstat(name, &file) && file.st_uid != geteuid() && file.st_uid != folder.st_uid)
            return pl_error_new(PL_ERR_SYSTEM,
                                "another user has made %s, in a folder that all can write to; choose "
                                "another name or folder",
                                name);
    }
    return NULL;
}

/* SQLite gives the log and its index the mode of the file. */
static struct pl_error *find_file(const char *path, bool for_writing)
{
    if (for_writing)
        PL_TRY(check_owners(path));
    struct stat file;
    if (for_writing && stat(path, &file)) {
        PL_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, PRIVATE_MODE);
        if (fd < 0)
            return pl_error_system(errno, "can't create the store");
    }
    if (stat(path, &file) || faccessat(AT_FDCWD, path, for_writing ? R_OK | W_OK : R_OK, AT_EACCESS)) {
        int number = errno;
        return pl_error_advise(pl_error_system(number, "can't open the store"),
                               number == EACCES ? "it is private to the user that its agent runs as"
                                                : "`plateau agent --store PATH` makes one");
    }
    if (!S_ISREG(file.st_mode))
        return pl_error_new(PL_ERR_UNSUPPORTED, "a store is a regular file, and this is not");
    if (file.st_size == 1) /* SQLite takes such a file for an empty one. */
        return pl_error_new(PL_ERR_UNSUPPORTED, "not a plateau store; name another file");
    if (for_writing && !file.st_size && (file.st_mode & ALLPERMS) != PRIVATE_MODE && chmod(path, PRIVATE_MODE))
        return pl_error_system(errno, "can't make the store private");
    return NULL;
}

static struct pl_error *open_as(const struct pl_schema *schema, const char *path, enum pl_database_mode mode,
                                struct pl_database **out)
{
    PL_AUTO(pl_database) database = NULL;
    PL_TRY(pl_database_open(path, mode, &database));
    uint64_t version;
    PL_TRY(read_version(schema, database, &version));
    if (mode == PL_DATABASE_WRITE)
        PL_TRY(set_up(database, !version));
    else if (version < schema->version)
        pl_database_switch_to_copy(database);
    if (version < schema->version)
        PL_TRY(upgrade(schema, database));
    *out = PL_MOVE(database);
    return NULL;
}

static bool has_log(const char *path)
{
    PL_AUTO_FREE char *real = realpath(path, NULL);
    PL_AUTO_FREE char *log = pl_sprintf("%s-wal", real ? real : path);
    struct stat file;
    return !stat(log, &file) && file.st_size;
}

struct pl_error *pl_schema_open(const struct pl_schema *schema, const char *path, bool for_writing,
                                struct pl_database **out)
{
    PL_TRY(find_file(path, for_writing));
    struct pl_error *err = open_as(schema, path, for_writing ? PL_DATABASE_WRITE : PL_DATABASE_READ, out);
    if (!err || for_writing || err->code != PL_ERR_SYSTEM || err->number == EBUSY || has_log(path))
        return err;
    /* The disk is full, or the folder isn't ours. With no log, the file alone is whole. */
    pl_error_free(err);
    return open_as(schema, path, PL_DATABASE_FROZEN, out);
}
