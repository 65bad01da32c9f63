#include "tool/formats/entry_file.h"

#include "fuzz.h"

#define ENTRY(type, more) "{\"version\":1,\"host\":\"a\",\"pid\":7,\"type\":\"" type "\"," more "}\n"

void make_seeds(void) {
    add_text_seed(ENTRY("start", "\"rank\":0,\"rank_count\":2") ENTRY("finding", "\"notes\":[]")
                      ENTRY("note", "\"note\":\"b\""));
}

void try_input(const uint8_t *bytes, size_t size) {
    (void)bytes, (void)size;
    json_t *entries = json_array();
    TEXT(problem, 256);
    DEMAND(entry_file_read(input_as_file(), entries, &problem) == (problem.length == 0));
    json_decref(entries);
}
