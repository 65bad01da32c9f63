# Lists the CUDA calls that have no row in calls.def, as OTHER_CALL(layer, name, per_thread, "types").
# It fails on a driver call that is not in the file `harmless` either.
# The first input holds the names that have rows. Each of the others is versioned_calls.txt, or gcc's
# -aux-info for the headers of one toolkit. With -v versioned=1, it writes versioned_calls.txt instead.
# The letters are those of enum value_type in call.h.

function letter(type) {
    sub(/^ /, "", type)
    if (type ~ /^(CUstream|cudaStream_t) \*$/) return "S"
    if (type ~ /^(CUevent|cudaEvent_t) \*$/) return "E"
    if (type ~ /^(CUarray|cudaArray_t) \*$/) return "A"
    if (type ~ /^(CUgraphExec|cudaGraphExec_t) \*$/) return "G"
    if (type ~ /\*/) return "p"
    if (type ~ /^(CUstream|cudaStream_t)$/) return "s"
    if (type ~ /^(CUevent|cudaEvent_t)$/) return "e"
    if (type ~ /^(CUarray|cudaArray_t|cudaArray_const_t)$/) return "a"
    if (type ~ /^(CUgraphExec|cudaGraphExec_t)$/) return "g"
    # Passed outside the integer registers, so the parameters after it cannot be placed.
    if (type ~ /float|dim3|cudaExtent|cudaPitchedPtr|[iI]pc(Event|Mem)Handle/) return "?"
    if (type ~ /size_t|long|64_t/) return "u"
    if (type ~ /^enum |int|char|^CUdevice$|_attribute$|[aA]ttribute$|Mode$|limit$/) return "i"
    return "p"
}

# Where versions disagree, a letter could name the wrong argument, so only the common start is kept.
function note(name, types,    agreed) {
    if (name in has_row || last_input[name] == FILENAME) return
    last_input[name] = FILENAME
    if (!inputs_with[name]++) {
        names[++name_count] = name
        types_of[name] = types
    } else if (types != types_of[name]) {
        for (agreed = 0; substr(types, 1, agreed + 1) == substr(types_of[name], 1, agreed + 1);) agreed++
        types_of[name] = substr(types, 1, agreed) "?"
        changed[name]
    }
}

function is_harmless(name) {
    sub(/_pt(sz|ds)$/, "", name)
    return name ~ /^cuda/ || name in listed
}

BEGIN {
    while ((getline < harmless) > 0)
        for (i = 1; i <= NF && $1 != "#"; i++) listed[$i]
}

FNR == NR {
    for (i = 1; i <= NF; i++) has_row[$i]
    next
}

/^cu/ { note($1, $2) }

match($0, /extern (CUresult|cudaError_t) cu[A-Za-z0-9_]+ \(.*\);/) {
    declaration = substr($0, RSTART, RLENGTH - 2)
    split(declaration, words, " ")
    name = words[3]
    # The resolvers have wrappers of their own, and cudart checks the address of the export tables.
    if (name ~ /GetProcAddress|GetExportTable|^cuGetError/) next
    # Frameworks make these thousands of times a step, and they change nothing.
    if (name ~ /^(cudaGetDevice|cuCtxGet(Current|Device|Device_v2)|cuDevicePrimaryCtxGetState)$/) next

    types = ""
    count = split(substr(declaration, index(declaration, "(") + 1), parameters, ",")
    for (i = 1; i <= count && parameters[i] != "void" && types !~ /\?/; i++) types = types letter(parameters[i])
    note(name, types)
}

END {
    for (i = 1; i <= name_count; i++) {
        name = names[i]
        if (!versioned && !is_harmless(name)) {
            printf "%s needs a row in shim/api/calls.def, or a place in %s\n", name, harmless > "/dev/stderr"
            failed = 1
        }
        if (!versioned)
            printf "OTHER_CALL(%s, %s, %d, \"%s\")\n", name ~ /^cuda/ ? "RUNTIME" : "DRIVER", name,
                   name ~ /_pt(sz|ds)$/, types_of[name]
        else if (name in changed || inputs_with[name] < ARGC - 2)
            print name, types_of[name]
    }
    exit failed
}
