/* The field numbers of pprof's profile.proto, and the conventions that our reader and writer share.
 * Each list ends with one more than its last number. */
#pragma once

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_DROP_FRAMES,
    PROFILE_KEEP_FRAMES,
    PROFILE_TIME_NANOS,
    PROFILE_DURATION_NANOS,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_COMMENT,
    PROFILE_DEFAULT_SAMPLE_TYPE,
    PROFILE_DOC_URL,
    PROFILE_FIELDS
};

enum {
    TYPE_NAME = 1,
    TYPE_UNIT,
    TYPE_FIELDS
};

enum {
    SAMPLE_LOCATION = 1,
    SAMPLE_VALUE,
    SAMPLE_LABEL,
    SAMPLE_FIELDS
};

enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER,
    LABEL_UNIT,
    LABEL_FIELDS
};

enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINING,
    MAPPING_FIELDS
};

enum {
    LOCATION_ID = 1,
    LOCATION_MAPPING,
    LOCATION_ADDRESS,
    LOCATION_LINE,
    LOCATION_FIELDS
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER,
    LINE_FIELDS
};

enum {
    FUNCTION_ID = 1,
    FUNCTION_NAME,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_START_LINE,
    FUNCTION_FIELDS
};

/* The format has no threads and no command line, so they travel as labels and a comment. */
#define PL_PPROF_PID "pid"
#define PL_PPROF_TID "tid"
#define PL_PPROF_THREAD_NAME "thread_name"
#define PL_PPROF_PROCESS_NAME "process_name"
#define PL_PPROF_COMMAND "command: "

#define PL_PPROF_KERNEL_START (UINT64_C(1) << 63)
