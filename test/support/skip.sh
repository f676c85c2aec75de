#!/bin/sh
# Stands in for a suite whose dependency is missing. Meson counts status 77 as skipped.
echo "needs $*; ./dev test --all installs it"
exit 77
