"""Random bash scripts over a few variables, which use every form that a launch script might."""

import random

# Bash runs these, and the importer cannot know what they print or whether they succeed.
OPAQUE = ["$(/bin/echo 3)", "$(/bin/echo 4 5 6)", "$(/bin/echo)", "`/bin/echo a,b`", "$(/bin/echo --k 2)"]
PLAIN = ["1", "2", "7", "12", "ab", "a,b,c", "Qw-3.b", "x/y/z.sh", "--k", "k=v", "''", "'p q'", '" r  s "', "a,,b,"]
BRACES = ["n{1..3}", "{a,b}{1,2}", "{08..11}", "{5..1..2}", "{a..c}", "{x}", "{,u}v", "{a,{b,c}d}", "$a{,b}", "{1..$i}"]
EDITS = [
    *[
        ":-d",
        "-d",
        ":+e f",
        "+e",
        ":=5",
        ':-"$b"',
        ":-$i $j",
        "#*,",
        "##*/",
        "%.*",
        "%%,*",
        "#?",
        "%/*",
        "#$b",
        '%"$b"',
    ],
    *[
        "/a/Z",
        "//[ab]/9",
        "//,/ ",
        "/#a/_",
        "/%b/_",
        "//?/.",
        "/b*",
        "^^",
        "^",
        ",,",
        ":1",
        ":1:2",
        ": -2",
        ":0:-1",
        "@Q",
    ],
]
LISTS = [
    *[
        '"${x[@]}"',
        "${x[@]}",
        '"${x[*]}"',
        "${y[*]}",
        '"${y[@]}"',
        '"$@"',
        "$*",
        '"$*"',
        '"${x[@]:1}"',
        '"${y[@]:1:2}"',
    ],
    *['"${x[@]: -1}"', '"${@:2}"', '"${!x[@]}"', '"${x[@]/#/p}"', '"${y[@]^^}"', '${x[@]+"${x[@]}"}', '"a${y[@]}b"'],
    *['"${x[@]:-e}"', '"${t[@]}"', '"${!t[@]}"', "/etc/host*", "/bin/[e]cho"],
]
NUMBERS = ["$i", "$j", "${#x[@]}", "${#y[@]}", "$#", "${#a}", "${#t[@]}", "2", "0", "1", "3"]
PROBES = ["$a", "$b", "$c", "$i", "$j", "${#x[@]}", "${x[*]}", "${x[1]}", "${#y[@]}", "${y[*]}", "$#", "$*", "${t[ab]}"]
START = "a=ab b=1,2 c= i=1 j=2 x=(4 5 6) y=(); declare -A t=([ab]=1 [7]=z); set -- u v w\nf() { :; }\n"


class Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.loops = 0

    def pick(self, *choices):
        return self.rng.choice(choices)

    def fill(self, *forms, depth=0):
        """Picks a form, and replaces each §kind§ in it with something of that kind."""
        pieces = self.pick(*forms).split("§")
        return "".join(getattr(self, piece)(depth) if i % 2 else piece for i, piece in enumerate(pieces))

    def name(self, _):
        return self.pick("a", "b", "c")

    def array(self, _):
        return self.pick("x", "y")

    def counter(self, _):
        return self.pick("i", "j")

    def number(self, _):
        return self.pick(*NUMBERS)

    def sum(self, _):
        return self.fill(
            *["§counter§ + §number§", "§counter§++", "--§counter§", "§counter§ += §number§", "i = j * 2, j + 1"],
            *[
                "i > 1 && j++",
                "i || (j = 5)",
                "i ? j : i++",
                "~§counter§ % 3",
                "§number§ < §number§",
                "j -= $(/bin/echo 1)",
            ],
        )

    def value(self, depth):
        if depth > 2:
            return self.pick(*PLAIN)
        return self.pick(
            *[self.pick(*PLAIN)] * 5,
            *[f"${{{self.name(0)}{self.pick(*EDITS)}}}", f'"${{{self.name(0)}{self.pick(*EDITS)}}}"'] * 2,
            self.pick(*OPAQUE),
            self.fill("$§name§", '"$§name§"', "$1", '"${2:-n}"', "§number§", "$((§sum§))", "$'l\\tm'", "$?"),
            self.fill("${§array§[§number§]}", "${x[-1]}", "${t[ab]}", '"${t[7]:-n}"', "$§array§", "$a$b", '"$a"-$i'),
            self.fill(
                *[
                    "$(echo §word§ §word§)",
                    '"$(echo -n §word§)"',
                    "$(seq §number§ 4)",
                    "$(seq -s, 3)",
                    "$(expr $i + 2)",
                ],
                *[
                    '"$(printf "%s-" §word§ §word§)"',
                    "$(printf %03d $j)",
                    '$(basename "x/$a" .sh)',
                    '"$(dirname "./$b")"',
                ],
                *[
                    '$(echo "$a" | tr a-z A-Z)',
                    "$(echo $b | wc -w)",
                    '"$(IFS=:; echo "${x[*]}")"',
                    "$(r=b; echo ${!r})",
                ],
                *["$(§condition§ && echo 1 || echo 2)", '"$( §statement§\necho "$a")"'],
                depth=depth + 1,
            ),
        )

    def word(self, depth):
        return self.pick(self.value(depth), self.value(depth), self.pick(*LISTS), self.pick(*BRACES, *LISTS))

    def words(self, depth):
        return " ".join(self.word(depth) for _ in range(self.rng.randrange(4)))

    def condition(self, depth):
        return self.fill(
            *["/bin/true", "/bin/false", "! /bin/true", '[ -z "$§name§" ]', "[ -n $§name§ ]", '[ "$a" = "$b" ]'],
            *[
                "[ §number§ -lt §number§ ]",
                "[[ $§name§ == a* ]]",
                '[[ $a != "$b" && ( -n $c || i -gt 1 ) ]]',
                "(( §sum§ ))",
            ],
            *[
                "[ $c != ab ]",
                '[ -n "$a" -a $i -eq 1 ]',
                "[[ -v c ]]",
                "[[ $b =~ ^1 ]]",
                "[[ $a == @(ab|7) ]]",
                "f",
                "shift",
            ],
            depth=depth,
        )

    def jump(self, depth):
        return self.fill("§condition§ && break", "§condition§ || continue", "§condition§ && break 2", ":", depth=depth)

    def block(self, depth):
        return "\n".join(self.statement(depth) for _ in range(self.rng.randint(1, 2)))

    def limit(self, _):
        self.loops += 1
        return f"((${{n{self.loops}:=0}} < 3 && ++n{self.loops}))"

    def statement(self, depth):
        if depth > 1 or self.rng.random() < 0.6:
            return self.fill(
                *["§name§=§value§", "§name§+=§value§", "§array§=(§words§)", "§array§+=(§words§)"] * 4,
                *[
                    "§array§[§number§]=§value§",
                    "§array§=§value§",
                    "t[ab]=§value§",
                    "t[k$i]=1",
                    "unset §name§",
                    "unset 'x[1]'",
                ],
                *["((§sum§))", 'let "§sum§"', "set -- §words§", "shift", "shift §number§", "export a=§value§ b=$a"],
                *[
                    "declare §name§=§value§",
                    "declare -i j; j+=2",
                    "declare -u c",
                    'declare "a=$b"',
                    "declare -a y=(§words§)",
                ],
                *['read a b <<< "$§name§"', 'IFS=, read -ra §array§ <<< "$§name§"', 'IFS=, read -r a c <<< "$§name§"'],
                *['mapfile -t §array§ < <(printf "%s\\n" §words§)', "read -r §name§ <<E\n$b $i\nE", "echo 9 | read a"],
                *['printf -v §name§ "[%s]" §words§', "IFS=,; §array§=($§name§); unset IFS", "eval 'a=$b;' c=$i"],
                *["getopts k: c -k 2", "f §words§", "a=9 f", "declare -n r$i=b; printf -v r$i %s 8", "a=8 &\nwait"],
                "c=$(a=5 bash -c 'echo \"$a$b$1\"' - 6)",
                depth=depth,
            )
        return self.fill(
            *["if §condition§; then\n§block§\nfi", "if §condition§; then\n§block§\nelse\n§block§\nfi"] * 2,
            *[
                "§condition§ && §name§=§value§",
                "§condition§ || §array§+=(§words§)",
                "( §block§\n)",
                "{ §block§\n} >/dev/null",
            ],
            *["for c in §words§; do\n§block§\n§jump§\n§block§\ndone", "for c; do\n§block§\ndone"],
            *[
                "for ((k=0; k<§number§ && k<4; k++)); do\n§jump§\n§name§+=k\ndone",
                "while §limit§ && §condition§; do\n§block§\ndone",
            ],
            *[
                "until ! §limit§; do\n§block§\n§jump§\ndone",
                'while read -r c; do\n((i++))\n§jump§\ndone <<< "$(seq 3)"',
            ],
            "case $§name§ in\na*|1) §block§\n;;\n*,*) §block§\n;&\n7) i=9;;&\n*) §block§\nesac",
            "f() {\nlocal a=$1 y\nb=$a$#\nf() { :; }\n§condition§ && return 1\n§block§\n}\nf §words§",
            "g() { §condition§ && local c; c=5; }; g",
            "trap 'i=8' ERR; /bin/false; trap - ERR",
            depth=depth + 1,
        )


def generated_script(seed):
    writer = Writer(seed)
    return START + "\n".join(writer.statement(0) for _ in range(writer.rng.randint(2, 5))) + "\n"
