/* From facts to findings: whether each thing works, why not, and the least change that would help. It looks at nothing
 * but the facts that it is given. */
#pragma once

#include "doctor/facts.h"

enum pl_answer {
    PL_ANSWER_YES,
    PL_ANSWER_PARTLY,
    PL_ANSWER_NO,
};

/* Any of these is NULL where nothing helps, or nothing is needed. */
struct pl_remedy {
    const char *host, *docker, *kubernetes;
};

struct pl_finding {
    enum pl_answer answer;
    const char *rule; /* A fixed word for scripts. NULL, like all that follows, if the answer is yes. */
    char cause[400];
    struct pl_remedy remedy;
};

struct pl_choice {
    const char *engine; /* The best that works, or NULL. */
    bool must_be_named; /* Trying a better one first would get plateau killed. */
};

struct pl_doctor_findings {
    struct pl_choice choices[PL_WAY_COUNT];
    struct pl_finding engines[PL_FACTS_ENGINE_LIMIT][PL_WAY_COUNT]; /* In the order of the facts. */
    struct pl_finding waits[PL_WAY_COUNT];
    struct pl_finding kernel_frames, cgroup, whole_machine;
    struct pl_finding events[PL_COUNTABLE_COUNT], instructions;
};

/* The findings borrow the engines' names from `facts`. */
void pl_facts_judge(const struct pl_facts *facts, struct pl_doctor_findings *out);
