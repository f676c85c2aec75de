#!/bin/sh
# usage: expect_output.sh EXPECTED PROGRAM [ARGS]   Gives the program "ping" as its input.
expected=$1
shift
actual=$(printf ping | "$@") || exit
[ "$actual" = "$expected" ] && exit
printf 'expected:\n%s\nbut it printed:\n%s\n' "$expected" "$actual"
exit 1
