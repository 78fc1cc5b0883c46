"""The passes, in the order in which they run. Each sees the view as those before it have left it."""

from pager.engine.passes.answer_faults import AnswerFaults
from pager.engine.passes.around_compaction import BriefSummary, ListReplaced
from pager.engine.passes.ask_policy import AskPolicy
from pager.engine.passes.choose_lifetimes import ChooseLifetimes
from pager.engine.passes.correct_claims import CorrectClaims
from pager.engine.passes.declare_recall import DeclareRecall, OfferProjectRecall, UndeferRecall
from pager.engine.passes.drop_bound_thinking import DropBoundThinking
from pager.engine.passes.make_room import FitWindow, KeepCeiling
from pager.engine.passes.mark_frontier import MarkFrontier
from pager.engine.passes.restore_calls import RestoreCalls
from pager.engine.passes.shorten_logs import ShortenLogs
from pager.engine.passes.tools.answer_searches import AnswerSearches
from pager.engine.passes.tools.built_in import DeferBuiltIns, RestoreBuiltIns
from pager.engine.passes.tools.defer import DeferTools
from pager.engine.passes.tools.extend_search import ExtendSearch
from pager.engine.passes.tools.stubs import PreferStubs, SupplyStubs
from pager.engine.planning.interface import Pass

PASSES: list[Pass] = [
    UndeferRecall(),
    OfferProjectRecall(),
    DeclareRecall(),
    # What has just arrived. Of two passes that would replace one result, the first gets it.
    AnswerFaults(),
    # Lazy tools.
    DeferTools(),
    PreferStubs(),
    SupplyStubs(),
    AnswerSearches(),
    RestoreBuiltIns(),
    ExtendSearch(),
    # What this request's mode or model demands of earlier edits.
    RestoreCalls(),
    DropBoundThinking(),
    # What takes text out comes late: it must know the size of the view, and is dropped if it can't be made durable.
    ShortenLogs(),
    AskPolicy(),
    DeferBuiltIns(),  # which is cheapest where a collection has just spoilt the cache
    KeepCeiling(),
    FitWindow(),
    CorrectClaims(),  # which must know what is out
    BriefSummary(),
    ListReplaced(),
    # Marker passes.
    MarkFrontier(),
    ChooseLifetimes(),
]
