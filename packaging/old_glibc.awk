# Turns `objdump -T` of this machine's glibc into a stand-in for the glibc of version `floor`: assembly on
# standard output, and a version script in the file `script`. A library that links with it runs on that
# glibc and on all later ones, and a call of anything newer does not link.

function rank(version,    parts) {
    split(version, parts, /[_.]/)
    return parts[2] * 10000 + parts[3] * 100 + parts[4]
}

!/\*UND\*|\*ABS\*/ && NF > 2 && $(NF - 1) ~ /^\(?GLIBC_2/ {
    name = $NF
    version = $(NF - 1)
    if (!gsub(/[()]/, "", version)) linkable[name] = / DO / ? "object" : "function"
    if (rank(version) <= rank("GLIBC_" floor) && rank(version) > rank(best[name])) best[name] = version
    if (rank(version) >= rank("GLIBC_2.32") && rank(version) <= rank("GLIBC_2.34")) may_have_moved[name]
}

END {
    for (name in linkable) {
        if (!best[name]) continue
        # Up to 2.34, libc took in the other parts of glibc, and an old loader refuses a versioned name
        # that is not in the file it was linked from. So what libdl and libpthread had goes without a
        # version, which means the oldest, and the rest is left out. The oldest pthread_cond_* would not do.
        # The oldest __libc_start_main will, for a program that has no constructors.
        if (name !~ /^(dl[a-z]|_*pthread_|sem_|__libc_start_main$)/ || name ~ /^pthread_cond_/) {
            if (name in may_have_moved) continue
            members[best[name]] = members[best[name]] name ";"
        }
        printf ".globl %s\n.type %s, @%s\n.size %s, 8\n%s: .quad 0\n", name, name, linkable[name], name, name
    }
    print ".section .note.GNU-stack, \"\", @progbits"
    for (version in members) print version " { " members[version] " };" > script
}
