/* The field numbers of OTLP 1.11's profiles.proto, common.proto and resource.proto, and the attributes of the semantic
 * conventions that our reader and writer share. Each list ends with one more than the last number that we use. */
#pragma once

enum { /* ProfilesData, and ExportProfilesServiceRequest. */
    DATA_RESOURCE_PROFILES = 1,
    DATA_DICTIONARY,
    DATA_FIELDS
};

enum { /* ResourceProfiles and ScopeProfiles are alike: who they are from, and a list of the next level's messages. */
    LEVEL_ORIGIN = 1,
    LEVEL_MEMBER,
    LEVEL_SCHEMA_URL,
    LEVEL_FIELDS
};

enum {
    RESOURCE_ATTRIBUTE = 1
};

enum {
    SCOPE_NAME = 1,
    SCOPE_VERSION
};

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ID,
    PROFILE_ATTRIBUTES = 11,
    PROFILE_FIELDS
};

enum {
    TYPE_NAME = 1,
    TYPE_UNIT,
    TYPE_FIELDS
};

enum {
    SAMPLE_STACK = 1,
    SAMPLE_ATTRIBUTES,
    SAMPLE_LINK,
    SAMPLE_VALUES,
    SAMPLE_TIMES,
    SAMPLE_FIELDS
};

enum { /* ProfilesDictionary. The first row of each table is an empty one. */
    TABLE_MAPPING = 1,
    TABLE_LOCATION,
    TABLE_FUNCTION,
    TABLE_LINK,
    TABLE_STRING,
    TABLE_ATTRIBUTE,
    TABLE_STACK,
    TABLE_FIELDS
};

enum {
    MAPPING_START = 1,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_ATTRIBUTES,
    MAPPING_FIELDS
};

enum {
    LOCATION_MAPPING = 1,
    LOCATION_ADDRESS,
    LOCATION_LINE,
    LOCATION_ATTRIBUTES,
    LOCATION_FIELDS
};

enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER,
    LINE_FIELDS
};

enum {
    FUNCTION_NAME = 1,
    FUNCTION_SYSTEM_NAME,
    FUNCTION_FILE,
    FUNCTION_START_LINE,
    FUNCTION_FIELDS
};

enum {
    LINK_TRACE_ID = 1,
    LINK_SPAN_ID
};

enum {
    STACK_LOCATIONS = 1
};

enum { /* KeyValueAndUnit, in the dictionary. */
    ATTRIBUTE_KEY = 1,
    ATTRIBUTE_VALUE,
    ATTRIBUTE_UNIT,
    ATTRIBUTE_FIELDS
};

enum { /* KeyValue, in a resource. */
    PAIR_KEY = 1,
    PAIR_VALUE,
    PAIR_KEY_INDEX,
    PAIR_FIELDS
};

enum { /* AnyValue. */
    VALUE_TEXT = 1,
    VALUE_BOOL,
    VALUE_INT,
    VALUE_DOUBLE,
    VALUE_TEXT_INDEX = 8,
    VALUE_FIELDS
};

#define PL_OTLP_PID "process.pid"
#define PL_OTLP_TID "thread.id"
#define PL_OTLP_PROCESS_NAME "process.executable.name"
#define PL_OTLP_THREAD_NAME "thread.name"
#define PL_OTLP_COMMAND "process.command_line"
#define PL_OTLP_BUILD_ID "process.executable.build_id.gnu"
#define PL_OTLP_FRAME_TYPE "profile.frame.type"
#define PL_OTLP_FRAME_KERNEL "kernel"
