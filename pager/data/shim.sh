#!/bin/sh
# Written by `ctxpager install`. It runs the next program of this name on PATH, through the shared proxy.
name=${0##*/} rest=$PATH:
while [ -n "$rest" ]; do
    program=${rest%%:*}/$name rest=${rest#*:}
    # A script of the user's that looks for the program in the same way would come back here.
    case ":${CTXPAGER_TRIED-}:" in *":$$ $program:"*) continue ;; esac
    if [ -f "$program" ] && [ -x "$program" ] && ! [ "$program" -ef "$0" ]; then
        export CTXPAGER_TRIED="${CTXPAGER_TRIED-}:$$ $program"
        [ -x @LAUNCH@ ] && exec @LAUNCH@ "$program" "$@"
        exec "$program" "$@"
    fi
done
echo "$name: command not found" >&2
exit 127
