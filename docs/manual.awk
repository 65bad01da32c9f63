# Reads `cudaguard --help`, then prints the man page's template with its @NAMES@ filled in.
function escaped(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    return "\\&" text
}

NR == FNR && sub(/^(usage:|      ) cudaguard /, "") { synopsis = synopsis ".B cudaguard\n" escaped($0) "\n.br\n"; next }
NR == FNR && /^  --/ {
    name = $1
    sub(/=.*/, "", name)
    initial = substr($1, length(name) + 2)
    values = NF > 1 ? substr($2, 2, length($2) - 2) : initial ~ /^[01]$/ ? "0|1" : "VALUE"
    getline
    sub(/^ +/, "")
    options = options ".TP\n\\fB" escaped(name) "\\fR=" escaped(values) "\n" escaped(toupper(substr($0, 1, 1)) substr($0, 2)) "."
    options = options (initial == "" ? "" : "\nDefault: " escaped(initial)) "\n"
}
NR == FNR { next }

$0 == "@SYNOPSIS@" { printf "%s", synopsis; next }
$0 == "@OPTIONS@" { printf "%s", options; next }
{ sub(/@VERSION@/, version); print }
END { exit options == "" }
