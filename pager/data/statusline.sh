#!/bin/sh
# Written by `ctxpager install`. Usage: statusline [COMMAND]
# It prints the user's own status line, which COMMAND makes, and then ctxpager's. Either is shown if the other fails.
told=$(cat) usual=@HOME@
own=$(printf '%s\n' "$told" | /bin/sh -c "${1-}")
ours=$(printf '%s\n' "$told" | @PYTHON@ -P -m ctxpager statusline --home "${CTXPAGER_AGENT_HOME:-$usual}" 2>/dev/null)
printf '%s\n' "$own${own:+${ours:+ | }}$ours"
