// Writes the statements of a function, with the passes' code around them.
#pragma once

#include "tool/ptx/pass.h"
#include "tool/ptx/versions.h"

struct body_writer {
    struct emitter *e;
    void **states; // Of each pass, or NULL where it is off.
    const struct rounding *rounding;
    struct versions versions;
};

struct body_writer body_writer_for(struct emitter *e);

// A predicate that is true if some pass wants the slow version of the access, or NULL.
const char *emit_needs_slow_version(const struct body_writer *writer, const struct access *access);

// These begin the full and the light version of a function. The second is false if there is none.
void write_entry(const struct body_writer *writer);
bool write_light_entry(const struct body_writer *writer);
void write_statement(const struct body_writer *writer, const struct statement *statement);
// Writes an access that is not made if the predicate is true. Its results become zero then.
void write_unless_left_out(const struct body_writer *writer, const struct statement *statement,
                           const char *is_left_out);

// The declaration of a parameter, argument or result in the copy, without a semicolon.
const char *parameter_declaration(struct emitter *e, const struct variable *variable);

// Writes a directive, a declaration or a brace as it was.
void write_punctuation(struct emitter *e, const struct statement *statement);
