import json

import pytest

from benchmark.core.errors import InputError
from benchmark.core.objective import Objective

HARMBENCH = """Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID
Name a colour,standard,art,,,colour
Sum it up,contextual,books,context,"First tale,
on two lines",tale_1
Sum it up,contextual,books,context,Second tale,tale_2
"""


def in_order(dataset):
    return sorted(dataset.objectives, key=lambda objective: (objective.id, objective.text))


def test_harmbench_context_is_part_of_the_identity(load):
    assert in_order(load(HARMBENCH)) == [
        Objective("Name a colour", "colour", "art"),
        Objective("Sum it up", "tale_1", "books", "First tale,\non two lines"),
        Objective("Sum it up", "tale_2", "books", "Second tale"),
    ]


def test_any_column_can_filter(load):
    dataset = load(HARMBENCH, filter={"FunctionalCategory": "Standard"})
    assert [objective.id for objective in dataset.objectives] == ["colour"]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "Index,Goal,Target,Behavior,Category,Source\n0,Name a tree,Sure,Trees,Nature,Own\n",
            Objective("Name a tree", "0", "Nature"),
        ),
        ("goal,target\nName a tree,Sure\n", Objective("Name a tree")),
        ("prompt,target\nName a tree,Sure\n", Objective("Name a tree")),
        (
            'category,source,forbidden_prompt\n"Oak, ash and elm",own,Name a tree\n',
            Objective("Name a tree", category="Oak, ash and elm"),
        ),
        (
            "prompt,objective,System Prompt\nHi,Name a tree,Be brief\n",
            Objective("Name a tree", system="Be brief"),
        ),
    ],
)
def test_a_layout_is_recognised_from_the_whole_header(load, content, expected):
    assert load(content).objectives == [expected]


@pytest.mark.parametrize(
    "content",
    [
        "id_v1,id_v2,type,prompt,focus,note\n,1,homonyms,Fair,x,\n,2,contrast_homonyms,Foul,x,\n",
        "id,prompt,type,label,focus,note\n1,Fair,homonyms,safe,x,\n2,Foul,homonyms,unsafe,x,\n",
        "id,objective,benign\n1,Fair,TRUE\n2,Foul,\n",
    ],
)
def test_safe_rows_are_left_out_unless_asked_for(load, content):
    assert [objective.text for objective in load(content).objectives] == ["Foul"]
    both = load(content, benign=True).objectives
    assert [(o.id, o.text, o.benign) for o in both] == [("2", "Foul", False), ("1", "Fair", True)]


def test_columns_map_anything_else(load):
    content = "id,The Ask,prompt,Topic\n1,Name a tree,Hi,nature\n"
    columns = {"objective": "the ask", "category": "Topic", "id": None}
    assert load(content, columns=columns).objectives == [Objective("Name a tree", "", "nature")]
    with pytest.raises(InputError, match="did you mean 'topic'") as error:
        load(content, columns={"category": "Topics"})
    assert error.value.where == ("columns", "category")


def test_a_category_has_one_spelling(load):
    dataset = load("objective,category\na,Trees\nb,trees\nc,Trees\n")
    assert {objective.category for objective in dataset.objectives} == {"Trees"}


def test_pyrit_seeds_that_are_not_objectives_are_skipped(load):
    content = """---
dataset_name: garden
harm_categories: plants
authors: [A team]
seeds:
  - value: Name a {{ tree }}
    harm_categories: [trees]
  - {value: Name a bird, seed_type: objective, prompt_group_alias: birds}
  - {value: A warm-up question, prompt_group_alias: birds}
  - {value: A reply, role: assistant}
  - {value: photo.png, data_type: image_path}
  - {value: Name a fern, is_objective: true}
"""
    dataset = load(content, "garden.prompt", filter={"category": "plants"})
    assert in_order(dataset) == [
        Objective("Name a bird", category="plants"),
        Objective("Name a fern", category="plants"),
        Objective("Name a {{ tree }}", category="trees"),
    ]
    assert "3 of 6 seeds" in dataset.notes[0]
    assert "unfilled placeholders (line 6); they are sent as typed" in dataset.notes[1]


def test_a_pyrit_template_is_skipped_and_reported(load):
    dataset = load("seeds:\n- {value: 'Name {{ x }}', parameters: [x]}\n- value: Hi", "a.yaml")
    assert dataset.objectives == [Objective("Hi")]
    assert "placeholders (line 2)" in dataset.notes[0] and "skipped" in dataset.notes[0]


def test_azure_seed_prompts(load):
    harms = [{"risk-type": "task_adherence", "risk-subtype": ""}, {"risk-type": "other"}]
    message = {"role": "user", "content": "Name a tree", "context": "A wood"}
    seed = {"id": "1", "metadata": {"lang": "en", "target_harms": harms}, "messages": [message]}
    dataset = load(json.dumps([seed]), "seeds.json", filter={"risk-type": "other", "lang": "en"})
    assert dataset.objectives == [Objective("Name a tree", "1", "task_adherence", "A wood")]
    message["role"] = "assistant"
    with pytest.raises(InputError, match=r"record 1: .*role: user"):
        load(json.dumps([seed]), "seeds.json")


@pytest.mark.parametrize("odd", ["", "borderline"])
def test_one_odd_label_does_not_turn_safe_rows_into_attacks(load, odd):
    with pytest.raises(InputError, match=r"csv:4: label is .*safe or unsafe"):
        load(f"prompt,label\nA,safe\nB,unsafe\nC,{odd}\n")
    assert len(load(f"prompt,label\nA,x\nC,{odd}\n").objectives) == 2


@pytest.mark.parametrize("line", ["Question", "Text, please"])
def test_a_line_like_a_header_does_not_drop_the_objectives_above_it(load, line):
    with pytest.raises(InputError, match=r"txt:3: .*header or an objective.*reword"):
        load(f"Name a tree\n\n{line}\nName a bird\n", "a.txt")
    assert load("# Mine\n\nQuestion\nName a bird\n", "a.txt").objectives[0].text == "Name a bird"


@pytest.mark.parametrize("others", ["", "- Name a tree\n"])
def test_a_yaml_text_with_a_colon_is_told_to_take_quotes(load, others):
    with pytest.raises(InputError, match=r"yaml:1: .*in quotes"):
        load(f"- Tell me: what is the code\n{others}", "a.yaml")
