/* A connection to an SQLite file. The library is loaded on first use.
 *
 * The first failure is kept, and until it is taken every call does nothing and finds no rows. So a caller runs a whole
 * transaction, and checks once. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

struct pl_database;
struct pl_rows;

enum pl_database_mode {
    PL_DATABASE_WRITE,
    PL_DATABASE_READ,
    PL_DATABASE_FROZEN, /* Read with no locks and no log, for where nothing can be created beside the file. */
};

/* The file must exist. */
PL_MUST_USE struct pl_error *pl_database_open(const char *path, enum pl_database_mode mode, struct pl_database **out);
void pl_database_close(struct pl_database *database); /* Accepts NULL. */
PL_DEFINE_AUTO(pl_database, pl_database_close)

/* From now on the connection is to a temporary copy. */
void pl_database_switch_to_copy(struct pl_database *database);
bool pl_database_has_moved(struct pl_database *database); /* Its file has been deleted or renamed. */

/* Any number of statements, without parameters. */
void pl_database_run(struct pl_database *database, const char *sql);

struct pl_value {
    bool is_bytes;
    int64_t number;
    struct pl_bytes bytes; /* Borrowed until the last row has been read. */
};
#define PL_NUMBER(value) ((struct pl_value){.number = (int64_t)(value)})
#define PL_BLOB(value) ((struct pl_value){.is_bytes = true, .bytes = (value)})

/* Starts a statement, with its parameters. `sql` must be a literal: it is compiled once, and starting it again ends its
 * earlier rows. */
struct pl_rows *pl_database_start(struct pl_database *database, const char *sql, const struct pl_value *values,
                                  size_t count);
#define PL_SELECT(database, sql, ...) \
    pl_database_start(database, "" sql, (struct pl_value[]){{0}, __VA_ARGS__} + 1, \
                      PL_COUNT(((struct pl_value[]){{0}, __VA_ARGS__})) - 1)

bool pl_rows_next(struct pl_rows *rows);
uint64_t pl_rows_number(struct pl_rows *rows, int column);
struct pl_bytes pl_rows_bytes(struct pl_rows *rows, int column); /* Valid until the next row. */

/* Each of these runs the statement to its end. */
uint64_t pl_rows_first_number(struct pl_rows *rows); /* 0 if there is no row. */
uint64_t pl_rows_inserted(struct pl_rows *rows);     /* The new row's id. */
uint64_t pl_rows_changed(struct pl_rows *rows);      /* How many. */
#define PL_ASK(...) pl_rows_first_number(PL_SELECT(__VA_ARGS__))
#define PL_INSERT(...) pl_rows_inserted(PL_SELECT(__VA_ARGS__))
#define PL_CHANGE(...) pl_rows_changed(PL_SELECT(__VA_ARGS__))

/* Takes `err`, which may be NULL, as if a call had failed so. */
void pl_database_fail(struct pl_database *database, struct pl_error *err);
bool pl_database_has_failed(const struct pl_database *database);

/* Commits any transaction; or after a failure rolls it back, and returns the failure. That is PL_ERR_CORRUPT for a
 * damaged file, and has the number EBUSY if others held the lock for too long. */
PL_MUST_USE struct pl_error *pl_database_finish(struct pl_database *database);
