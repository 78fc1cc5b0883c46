#!/bin/sh
# Written by `ctxpager install`. Usage: launch [--as-is] PROGRAM [ARGS...]
# It runs the program through the shared proxy. Whatever fails here, the program still starts.
how=--with-flags
if [ "${1-}" = --as-is ]; then how=$1; shift; fi
case "${CTXPAGER_RUN:+run}:${2-}" in
    run:* | :-v | :--version | :-h | :--help) ;;
    *)
        if setup=$(@CONNECT@ $$ "$how" "$@" </dev/null 2>/dev/null); then
            eval "$setup"
        elif [ "$how" != --as-is ]; then
            echo "ctxpager: it is missing or broken, so nothing will be paged. See README in ${0%/*}." >&2
        fi
        ;;
esac
exec "$@"
