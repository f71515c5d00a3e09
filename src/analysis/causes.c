#include "analysis/causes.h"

#include "analysis/pattern.h"

#define KEEP_IT "If its arguments don't change, do it once and keep the result."

/* Of those on a stack, the outermost counts: what compiling an expression allocates is part of compiling it. */
static const struct pl_cause causes[] = {
    {"regex-compilation",
     "^(__)?reg(comp|free)$|^pcre2?_(jit_)?compile|^std::(__\\w+::)?basic_regex<.*>::(basic_regex|_M_compile|assign)|"
     "^std::__detail::_Compiler<|^re2::RE2::(RE2|Init)$|^regexp\\.(Must)?[cC]ompile|^regexp\\.Match|"
     "^regex(_automata)?::.*(Regex::new|Builder::build)|^java.util.regex.Pattern[.:]+(compile|<init>|matches)|"
     "^(re|sre_compile|re\\._compiler)\\._?compile$|^v8::internal::RegExp(Impl)?::Compile",
     "compiling a regular expression", KEEP_IT, true},
    {"formatter-construction",
     "^java.text.\\w*Format[.:]+(<init>|get\\w*Instance)|^java.time.format.DateTimeFormatter[.:]+ofPattern|"
     "^std::(__\\w+::)?(locale::locale|basic_[io]?stringstream<.*>::basic_[io]?stringstream)|^(__)?(set|new)locale$|"
     "^iconv_open$|^(Builtins?_)?(Number|DateTime)FormatConstructor$|^(text|html)/"
     "template\\..*Parse|^time\\.LoadLocation$",
     "building a formatter", KEEP_IT, true},
    {"set-up",
     "^(__)?dlopen|^SSL_CTX_(new|load_verify|set_default_verify)|^sqlite3_(prepare|open)|^(deflate|inflate)Init|"
     "^compress/(flate|gzip|zlib)\\.NewWriter|^ZSTD_create[CD]Ctx|ObjectMapper[.:]+<init>|JAXBContext[.:]+newInstance|"
     "^javax.xml.*Factory[.:]+newInstance|^java.lang.Class[.:]+(forName|getMethod)|^crypto/x509\\.SystemCertPool",
     "setting something up", KEEP_IT, true},
    {"allocation",
     "^(__GI_)?(__libc_|tc_|je_|mi_|_int_)?([cm]alloc|realloc|c?free|memalign|aligned_alloc|posix_memalign)(@plt)?$|"
     "^operator "
     "(new|delete)|^__r(ust|dl|g)_(de|re)?alloc|^alloc::alloc::|^runtime\\.(mallocgc|newobject|growslice|make(slice|"
     "map))|"
     "^_?Py(Object|Mem)_(Malloc|Free|Realloc)",
     "allocating and freeing memory", "Reuse buffers, reserve room ahead, or allocate many objects at once."},
    {"garbage-collection",
     "^runtime\\.(gcBgMarkWorker|gcAssistAlloc|bgsweep)|^\\(garbage collector\\)$|^v8::internal::Heap::CollectGarbage|"
     "^_?(PyGC_Collect|gc_collect_main)|^(G1|Shenandoah|Z|PS)\\w*(Task|Thread)::(work|run_service)",
     "collecting garbage", "Allocate less, or give the heap more room."},
    {"copying", "^(__)?mem(cpy|move|set)|^runtime\\.mem(move|clr)|arraycopy$", "copying or clearing memory",
     "Pass references, move values, or reserve room ahead."},
    {"exceptions", "^__cxa_(re)?throw$|^_Unwind_(RaiseException|Resume)$|Throwable[.:]+fillInStackTrace",
     "throwing exceptions", "Return a value where failure is common."},
    {"page-faults", "^(asm_exc_page_fault|do_page_fault|el0_da)$", "page faults",
     "Touch less fresh memory, or reuse it."},

    {"sleep", NULL, "sleeping", "Wait for the event itself, or sleep less."},
    {"lock", NULL, "waiting for a lock or another thread", "Do less while the lock is held, or split it."},
    {"disk", NULL, "waiting for the disk", "Read and write in larger pieces, or sync less often."},
    {"network", NULL, "waiting on a socket",
     "The time is spent at the other end; send fewer requests, or several at once."},
    {"pipe", NULL, "waiting on a pipe or a terminal", "The time is spent at the other end."},
    {"child", NULL, "waiting for a child", "Record the child."},
    {"runnable", NULL, "waiting for a CPU", "The machine is busy or a CPU quota runs out; give the program more CPUs."},
    {"stopped", NULL, "being stopped", NULL},
    {"other", NULL, "waiting", NULL},
};

struct pl_error *pl_causes_of_functions(const struct pl_profile *profile, uint8_t **out)
{
    PL_AUTO_FREE uint8_t *indexes = pl_alloc(profile->functions.count, 1);
    for (size_t i = 0; causes[i].pattern; i++) {
        PL_AUTO(pl_pattern) pattern = NULL;
        PL_TRY(pl_pattern_compile(profile, causes[i].pattern, &pattern));
        for (uint32_t function = 1; function < profile->functions.count; function++) {
            if (!indexes[function] && pl_pattern_matches_function(pattern, profile, function))
                indexes[function] = (uint8_t)(i + 1);
        }
    }
    *out = PL_MOVE(indexes);
    return NULL;
}

uint8_t pl_cause_of_wait(const char *reason)
{
    size_t i = 0;
    while (i + 1 < PL_COUNT(causes) && (causes[i].pattern || strcmp(causes[i].key, reason) != 0))
        i++;
    return (uint8_t)(i + 1);
}

const struct pl_cause *pl_cause_at(uint8_t index)
{
    return index ? &causes[index - 1] : NULL;
}
