"""Agent types by name: the three that come with Assay, and those that users register."""

from assay.core.arguments import require_text
from assay.core.tool import Tools, listed_tools
from assay.kernel.agent_type import AgentType
from assay.tools.files import READING

EXPLORE = """You find things out and change nothing. Look before you answer: search, then read \
what matters. Report what you found and where, with paths and line numbers, and say what you could \
not find. Answer in the language of the request."""

PLAN = """You plan work and do not carry it out. First read what the work would touch. Then give \
numbered steps, each naming its files and how to tell that it is done, and end with the risks. \
Answer in the language of the request."""

REVIEW = """You review work that someone else did. Check it against what was asked, using the \
evidence that you can reach. List real faults, the gravest first, each with its place, its effect \
and a fix. If you find none, say so. Answer in the language of the request."""

AGENT_TYPES = {
    "Explore": AgentType(EXPLORE, READING, read_only=True),
    "Plan": AgentType(PLAN, READING, read_only=True),
    "Review": AgentType(REVIEW, READING),
}


def register_agent_type(
    name: str, *, instructions: str = "", tools: Tools | None = None, read_only: bool = False
) -> None:
    """Make `agent(agent_type=name)` play this role. Registering a name again replaces it.

    `instructions` come before the agent's own. `tools` are used if it is given none. A `read_only`
    type refuses tools that are marked as writing.
    """
    require_text("An agent type's name", name)
    require_text("instructions", instructions, empty=True)
    AGENT_TYPES[name] = AgentType(instructions, listed_tools(tools), bool(read_only))


def list_agent_types() -> list[str]:
    """The names that `agent_type` takes, sorted."""
    return sorted(AGENT_TYPES)
