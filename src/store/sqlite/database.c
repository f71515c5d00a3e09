#include "store/sqlite/database.h"

#include <dlfcn.h>
#include <errno.h>
#include <sqlite3.h>

#include "base/buffer.h"
#include "base/vec.h"

enum {
    LOCK_WAIT_MS = 10000
};

/* clang-format off */
#define EACH_FUNCTION(DO) \
    DO(open_v2) DO(close) DO(db_config) DO(busy_timeout) DO(file_control) DO(exec) DO(get_autocommit) \
    DO(prepare_v2) DO(reset) DO(finalize) DO(step) DO(bind_int64) DO(bind_blob64) \
    DO(column_int64) DO(column_blob) DO(column_bytes) DO(last_insert_rowid) DO(changes) \
    DO(errcode) DO(errmsg) DO(system_errno) DO(backup_init) DO(backup_step) DO(backup_finish)
/* clang-format on */

struct pl_rows {
    struct pl_database *database;
    const char *sql;
    sqlite3_stmt *statement;
};

struct pl_database {
#define DECLARE(name) __typeof__(sqlite3_##name) *(name);
    EACH_FUNCTION(DECLARE)
    sqlite3 *connection;
    PL_VEC(struct pl_rows *) statements;
    struct pl_error *failure;
};

static struct pl_error *load_library(struct pl_database *database)
{
    void *library = dlopen("libsqlite3.so.0", RTLD_NOW); /* It is never unloaded. */
    bool is_whole = library;
#define LOAD(name) is_whole = is_whole && (database->name = dlsym(library, "sqlite3_" #name));
    EACH_FUNCTION(LOAD)
    return is_whole ? NULL
                    : pl_error_new(PL_ERR_UNSUPPORTED, "SQLite can't be loaded (%s); install libsqlite3-0, or sqlite",
                                   dlerror());
}

static struct pl_error *last_error(struct pl_database *database)
{
    const char *message = database->errmsg(database->connection);
    int code = database->errcode(database->connection), number = database->system_errno(database->connection);
    if (code == SQLITE_NOTADB)
        return pl_error_new(PL_ERR_UNSUPPORTED, "not a plateau store; name the file that `plateau agent` wrote");
    /* Our statements are sound, so one that is refused has met tables that aren't as we left them. */
    if (code == SQLITE_CORRUPT || code == SQLITE_ERROR || code == SQLITE_CONSTRAINT)
        return pl_error_new(PL_ERR_CORRUPT, "%s", message);
    number = code == SQLITE_FULL                               ? ENOSPC
             : code == SQLITE_BUSY                             ? EBUSY
             : code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? number
                                                               : 0;
    return number ? pl_error_system(number, "%s", message) : pl_error_new(PL_ERR_SYSTEM, "%s", message);
}

void pl_database_fail(struct pl_database *database, struct pl_error *err)
{
    if (database->failure)
        pl_error_free(err);
    else
        database->failure = err;
}

bool pl_database_has_failed(const struct pl_database *database)
{
    return database->failure;
}

static void check(struct pl_database *database, int code)
{
    if (code != SQLITE_OK && code != SQLITE_ROW && code != SQLITE_DONE)
        pl_database_fail(database, last_error(database));
}

static void connect_to(struct pl_database *database, const char *uri, int flags)
{
    check(database, database->open_v2(uri, &database->connection, flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
    if (database->failure)
        return;
    database->busy_timeout(database->connection, LOCK_WAIT_MS);
    /* The file may be anybody's, and must not have us run its SQL. */
    database->db_config(database->connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    database->db_config(database->connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    database->db_config(database->connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
}

struct pl_error *pl_database_open(const char *path, enum pl_database_mode mode, struct pl_database **out)
{
    PL_AUTO(pl_database) database = PL_NEW(struct pl_database);
    PL_TRY(load_library(database));
    /* So that no name, such as ":memory:", means anything but a file. */
    PL_AUTO_BUFFER uri = {0};
    pl_buffer_add_text(&uri, *path == '/' ? "file://" : "file:./");
    for (; *path; path++)
        pl_buffer_printf(&uri, strchr("%?#", *path) ? "%%%02x" : "%c", *path);
    pl_buffer_add_text(&uri, mode == PL_DATABASE_FROZEN ? "?immutable=1" : "");
    /* A reader that may write clears the log away if it is the last to leave. One that may not still reads. */
    connect_to(database, pl_buffer_text(&uri),
               mode == PL_DATABASE_FROZEN ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE);
    if (mode == PL_DATABASE_READ)
        pl_database_run(database, "PRAGMA query_only = 1");
    PL_TRY(PL_MOVE(database->failure));
    *out = PL_MOVE(database);
    return NULL;
}

static void forget_statements(struct pl_database *database)
{
    for (; database->statements.count; database->statements.count--) {
        struct pl_rows *rows = database->statements.items[database->statements.count - 1];
        database->finalize(rows->statement);
        free(rows);
    }
}

void pl_database_close(struct pl_database *database)
{
    if (!database)
        return;
    forget_statements(database);
    if (database->connection)
        database->close(database->connection);
    free(database->statements.items);
    pl_error_free(database->failure);
    free(database);
}

void pl_database_switch_to_copy(struct pl_database *database)
{
    forget_statements(database);
    sqlite3 *original = database->connection;
    connect_to(database, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sqlite3_backup *backup =
        database->failure ? NULL : database->backup_init(database->connection, "main", original, "main");
    if (backup)
        database->backup_step(backup, -1);
    check(database, backup ? database->backup_finish(backup) : SQLITE_ERROR);
    database->close(original);
}

bool pl_database_has_moved(struct pl_database *database)
{
    int has_moved = 0;
    database->file_control(database->connection, "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    return has_moved;
}

void pl_database_run(struct pl_database *database, const char *sql)
{
    if (!database->failure)
        check(database, database->exec(database->connection, sql, NULL, NULL, NULL));
}

static struct pl_rows *statement_for(struct pl_database *database, const char *sql)
{
    for (size_t i = 0; i < database->statements.count; i++) {
        if (database->statements.items[i]->sql == sql)
            return database->statements.items[i];
    }
    struct pl_rows *rows = PL_NEW(struct pl_rows);
    *rows = (struct pl_rows){database, sql};
    PL_VEC_PUSH(&database->statements, rows);
    return rows;
}

struct pl_rows *pl_database_start(struct pl_database *database, const char *sql, const struct pl_value *values,
                                  size_t count)
{
    struct pl_rows *rows = statement_for(database, sql);
    database->reset(rows->statement);
    if (!rows->statement && !database->failure)
        check(database, database->prepare_v2(database->connection, sql, -1, &rows->statement, NULL));
    for (int i = 0; i < (int)count && !database->failure; i++) {
        struct pl_bytes bytes = values[i].bytes.size ? values[i].bytes : PL_LITERAL("");
        check(database, values[i].is_bytes
                            ? database->bind_blob64(rows->statement, i + 1, bytes.data, bytes.size, SQLITE_STATIC)
                            : database->bind_int64(rows->statement, i + 1, values[i].number));
    }
    return rows;
}

bool pl_rows_next(struct pl_rows *rows)
{
    if (rows->database->failure)
        return false;
    int code = rows->database->step(rows->statement);
    check(rows->database, code);
    return code == SQLITE_ROW;
}

uint64_t pl_rows_number(struct pl_rows *rows, int column)
{
    return (uint64_t)rows->database->column_int64(rows->statement, column);
}

struct pl_bytes pl_rows_bytes(struct pl_rows *rows, int column)
{
    const void *data = rows->database->column_blob(rows->statement, column);
    return pl_bytes_of(data, data ? (size_t)rows->database->column_bytes(rows->statement, column) : 0);
}

uint64_t pl_rows_first_number(struct pl_rows *rows)
{
    uint64_t number = pl_rows_next(rows) ? pl_rows_number(rows, 0) : 0;
    rows->database->reset(rows->statement);
    return number;
}

uint64_t pl_rows_inserted(struct pl_rows *rows)
{
    pl_rows_first_number(rows);
    return rows->database->failure ? 0 : (uint64_t)rows->database->last_insert_rowid(rows->database->connection);
}

uint64_t pl_rows_changed(struct pl_rows *rows)
{
    pl_rows_first_number(rows);
    return rows->database->failure ? 0 : (uint64_t)rows->database->changes(rows->database->connection);
}

struct pl_error *pl_database_finish(struct pl_database *database)
{
    for (size_t i = 0; i < database->statements.count; i++)
        database->reset(database->statements.items[i]->statement);
    if (!database->get_autocommit(database->connection))
        pl_database_run(database, "COMMIT");
    if (!database->get_autocommit(database->connection))
        database->exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    return PL_MOVE(database->failure);
}
