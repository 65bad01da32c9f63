# Lists the CUDA calls that have no row in calls.def, as OTHER_CALL(layer, name, per_thread, "types").
# The first input holds the names that have rows, the others hold gcc's -aux-info for CUDA's headers.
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

FNR == NR {
    for (i = 1; i <= NF; i++) seen[$i]
    next
}

match($0, /extern (CUresult|cudaError_t) cu[A-Za-z0-9_]+ \(.*\);/) {
    declaration = substr($0, RSTART, RLENGTH - 2)
    split(declaration, words, " ")
    name = words[3]
    # The resolvers have wrappers of their own, and cudart checks the address of the export tables.
    if (name in seen || name ~ /GetProcAddress|GetExportTable|^cuGetError/) next
    # Frameworks make these thousands of times a step, and they change nothing.
    if (name ~ /^(cudaGetDevice|cuCtxGet(Current|Device|Device_v2)|cuDevicePrimaryCtxGetState)$/) next
    seen[name]

    types = ""
    count = split(substr(declaration, index(declaration, "(") + 1), parameters, ",")
    for (i = 1; i <= count && parameters[i] != "void" && types !~ /\?/; i++) types = types letter(parameters[i])
    printf "OTHER_CALL(%s, %s, %d, \"%s\")\n", words[2] == "CUresult" ? "DRIVER" : "RUNTIME", name,
           name ~ /_pt(sz|ds)$/, types
}
