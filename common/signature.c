#include "common/signature.h"

enum { LONGEST_NAME = 100, LONGEST_PARAMETERS = 160 };

struct slice {
    const char *start;
    size_t length;
};

static bool slice_is(struct slice slice, const char *word) {
    return strlen(word) == slice.length && memcmp(slice.start, word, slice.length) == 0;
}

static bool strip_suffix(struct slice *slice, const char *suffix) {
    size_t length = strlen(suffix);
    if (slice->length < length || memcmp(slice->start + slice->length - length, suffix, length) != 0)
        return false;
    slice->length -= length;
    return true;
}

static int nesting_change(char letter) {
    if (letter == '<' || letter == '(' || letter == '{' || letter == '[') return 1;
    return letter == '>' || letter == ')' || letter == '}' || letter == ']' ? -1 : 0;
}

// Where the closing parameter list opens, or the end of the signature if it has none.
static size_t parameters_start(const char *signature) {
    size_t length = strlen(signature);
    if (length == 0 || signature[length - 1] != ')') return length;
    int depth = 0;
    for (size_t i = length; i-- > 0;) {
        depth += (signature[i] == ')') - (signature[i] == '(');
        if (depth == 0) return i;
    }
    return length;
}

static const struct plain_type {
    const char *name, *vector_stem;
    enum parameter_class class;
    uint16_t size;
    enum element_format format;
} plain_types[] = {
    {"bool", "", PARAMETER_UNSIGNED, 1, FORMAT_OTHER},
    {"char", "char", PARAMETER_SIGNED, 1, FORMAT_OTHER},
    {"signed char", "", PARAMETER_SIGNED, 1, FORMAT_OTHER},
    {"unsigned char", "uchar", PARAMETER_UNSIGNED, 1, FORMAT_OTHER},
    {"short", "short", PARAMETER_SIGNED, 2, FORMAT_OTHER},
    {"unsigned short", "ushort", PARAMETER_UNSIGNED, 2, FORMAT_OTHER},
    {"int", "int", PARAMETER_SIGNED, 4, FORMAT_OTHER},
    {"unsigned int", "uint", PARAMETER_UNSIGNED, 4, FORMAT_OTHER},
    {"long", "long", PARAMETER_SIGNED, 8, FORMAT_OTHER},
    {"unsigned long", "ulong", PARAMETER_UNSIGNED, 8, FORMAT_OTHER},
    {"long long", "longlong", PARAMETER_SIGNED, 8, FORMAT_OTHER},
    {"unsigned long long", "ulonglong", PARAMETER_UNSIGNED, 8, FORMAT_OTHER},
    {"float", "float", PARAMETER_REAL, 4, FORMAT_FLOAT},
    {"double", "double", PARAMETER_REAL, 8, FORMAT_DOUBLE},
    {"__half", "__half", PARAMETER_OPAQUE, 2, FORMAT_HALF},
    {"c10::Half", "", PARAMETER_OPAQUE, 2, FORMAT_HALF},
    {"__nv_bfloat16", "__nv_bfloat16", PARAMETER_OPAQUE, 2, FORMAT_BFLOAT16},
    {"c10::BFloat16", "", PARAMETER_OPAQUE, 2, FORMAT_BFLOAT16},
};

// A number like "float", or a vector like "float4". `lanes` gets the count of numbers.
static const struct plain_type *plain_type(struct slice name, unsigned *lanes) {
    if (name.length < 2) return NULL;
    char last = name.start[name.length - 1];
    FOR_EACH_ITEM (type, plain_types) {
        *lanes = 1;
        if (slice_is(name, type->name)) return type;
        *lanes = (unsigned)(last - '0');
        if (last >= '1' && last <= '4' &&
            slice_is((struct slice){name.start, name.length - 1}, type->vector_stem))
            return type;
    }
    return NULL;
}

// Returns true if one of them was const.
static bool strip_qualifiers(struct slice *type) {
    bool constant = false;
    for (;;) {
        if (strip_suffix(type, " const"))
            constant = true;
        else if (!strip_suffix(type, " volatile") && !strip_suffix(type, " restrict"))
            return constant;
    }
}

// `name` is whole, with its namespaces.
static bool is_sharing_name(struct slice name) {
    static const char *const types[] = {"::atomic",  "::atomic_ref", "::atomic_flag",
                                        "::barrier", "::latch",      "::counting_semaphore"};
    bool is_standard = starts_with(name.start, "std::") || starts_with(name.start, "cuda::");
    FOR_EACH_ITEM (type, types) {
        if (is_standard && strip_suffix(&name, *type)) return true;
    }
    return slice_is(name, "volatile");
}

// The type has the keyword volatile in it, or one of the standard library's atomics.
static bool is_for_sharing(struct slice type) {
    for (size_t at = 0, length; at < type.length; at += length + 1) {
        length = smaller(strcspn(type.start + at, " *&,<>()[]"), type.length - at);
        if (is_sharing_name((struct slice){type.start + at, length})) return true;
    }
    return false;
}

static struct parameter_type classify(struct slice text) {
    strip_qualifiers(&text);
    bool pointer = strip_suffix(&text, "*");
    bool shared = is_for_sharing(text);
    bool constant = strip_qualifiers(&text);
    unsigned lanes = 0;
    const struct plain_type *plain = plain_type(text, &lanes);
    if (!pointer)
        return (struct parameter_type){plain && lanes == 1 ? plain->class : PARAMETER_OPAQUE,
                                       .points_to_volatile = shared};
    return (struct parameter_type){PARAMETER_POINTER, constant, (uint16_t)(plain ? plain->size * lanes : 0),
                                   plain ? plain->format : FORMAT_OTHER, shared};
}

size_t signature_parameters(const char *signature, struct parameter_type *types, size_t capacity) {
    const char *list = signature + parameters_start(signature);
    if (!*list) return 0;
    size_t count = 0;
    int depth = 0;
    const char *start = list + 1;
    for (const char *next = start; *next; next++) {
        if (next[1] && (*next != ',' || depth != 0)) {
            depth += nesting_change(*next);
            continue;
        }
        start += strspn(start, " ");
        if (start < next) { // An empty parameter pack leaves nothing between its commas.
            if (count < capacity) types[count] = classify((struct slice){start, (size_t)(next - start)});
            count++;
        }
        start = next + 1;
    }
    return count;
}

static void add_shortened(struct text *text, struct slice slice, size_t longest) {
    if (slice.length <= longest) {
        text_add_untrusted(text, slice.start, slice.length);
        return;
    }
    TEXT(outline, LONGEST_PARAMETERS + 2);
    int depth = 0;
    for (size_t i = 0; i < slice.length; i++) {
        char letter = slice.start[i];
        if (letter == '>' && depth > 0) depth--;
        if (depth == 0) text_add_bytes(&outline, &letter, 1);
        if (letter == '<' && depth++ == 0) text_add(&outline, "...");
    }
    text_add_untrusted(text, outline.data, smaller(outline.length, LONGEST_PARAMETERS));
    if (outline.length > LONGEST_PARAMETERS) text_add(text, "...");
}

void signature_add_name(struct text *text, const char *signature) {
    // Only templates show a return type. It ends at the last space outside any bracket.
    size_t end = parameters_start(signature);
    size_t start = 0;
    int depth = 0;
    for (size_t i = 0; i < end; i++) {
        depth += nesting_change(signature[i]);
        if (signature[i] == ' ' && depth == 0) start = i + 1;
    }
    add_shortened(text, (struct slice){signature + start, end - start}, LONGEST_NAME);
}

void signature_add_brief(struct text *text, const char *signature) {
    signature_add_name(text, signature);
    const char *list = signature + parameters_start(signature);
    add_shortened(text, (struct slice){list, strlen(list)}, LONGEST_PARAMETERS);
}

enum element_format signature_hinted_format(const char *signature) {
    static const struct {
        const char *word;
        enum element_format format;
    } hints[] = {{"c10::Half", FORMAT_HALF}, {"__half", FORMAT_HALF},       {"_f16f16", FORMAT_HALF},
                 {"_hsh_", FORMAT_HALF},     {"BFloat16", FORMAT_BFLOAT16}, {"bfloat16", FORMAT_BFLOAT16},
                 {"bf16", FORMAT_BFLOAT16},  {"_tst_", FORMAT_BFLOAT16},    {"(float", FORMAT_FLOAT},
                 {"<float", FORMAT_FLOAT},   {" float", FORMAT_FLOAT},      {"sgemm", FORMAT_FLOAT},
                 {"_f32f32_", FORMAT_FLOAT}, {"(double", FORMAT_DOUBLE},    {"<double", FORMAT_DOUBLE},
                 {"dgemm", FORMAT_DOUBLE},   {"_f64f64", FORMAT_DOUBLE}};
    enum element_format found = FORMAT_OTHER;
    FOR_EACH_ITEM (hint, hints) {
        if (!strstr(signature, hint->word)) continue;
        if (found != FORMAT_OTHER && found != hint->format) return FORMAT_OTHER;
        found = hint->format;
    }
    return found;
}
