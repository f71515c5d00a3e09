/* Counts the words of a made-up text. It is slow for a classic reason: each word is looked up by going through a
 * list from its start. The profile puts most of the time in strcmp, and shows who is calling it. */
#include <stdio.h>
#include <string.h>

enum {
    WORDS = 120000,
    VOCABULARY = 5000,
    WORD_SIZE = 16
};

static struct entry {
    char word[WORD_SIZE];
    int count;
} entries[VOCABULARY];
static int entry_count;

static void make_word(unsigned position, char word[WORD_SIZE])
{
    snprintf(word, WORD_SIZE, "word%u", position * 2654435761U % VOCABULARY);
}

static struct entry *find_entry(const char *word)
{
    for (int i = 0; i < entry_count; i++) {
        if (!strcmp(entries[i].word, word))
            return &entries[i];
    }
    return NULL;
}

static void count_word(const char *word)
{
    struct entry *entry = find_entry(word);
    if (!entry) {
        entry = &entries[entry_count++];
        memcpy(entry->word, word, WORD_SIZE);
    }
    entry->count++;
}

int main(void)
{
    for (unsigned position = 0; position < WORDS; position++) {
        char word[WORD_SIZE] = "";
        make_word(position, word);
        count_word(word);
    }
    printf("%d words, %d different ones\n", WORDS, entry_count);
    return 0;
}
