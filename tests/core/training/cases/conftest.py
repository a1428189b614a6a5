from types import SimpleNamespace

import pytest

from core.analyses.analysis import Request
from core.analyses.registry import ANALYSES
from core.progress import Progress
from core.review.decisions import Answer, Review
from core.review.work import Work
from core.training.cases.folder import export
from core.training.cases.pseudonyms import Identity, Pseudonyms
from core.training.cases.specimen import Source
from core.training.cases.study import Study
from core.training.examples import gather
from core.training.recipe import decided
from core.training.recipes.registry import RECIPES


@pytest.fixture
def reviewed(runtime, tmp_path):
    """Runs a model on some series, and gives the means to review, export and score its findings."""

    def reviewed(model_id, *inputs, **fields):
        analysis, main, work = ANALYSES[model_id], inputs[0], Work()
        request = Request(dict(zip(analysis.roles, inputs, strict=False)), **fields)
        result, review = analysis.run(request, runtime), Review(work, main.info)
        review.merge([Answer(result)], {})

        def decide(finding, state):
            review.decide((model_id, finding.id), state)

        def study():
            return Study(main.info, main.image, work)

        def exported(**labels):
            """Each model's specimens take the label that is given for it."""
            for one in (stated := study()).specimens:
                if label := labels.get(one.model.replace("-", "_")):
                    stated.state(one, label)
            source = Source(main.image, inputs[-1].image, stated.labelled())
            return export(tmp_path, source, Identity("s-1", "p-1"), Pseudonyms(), Progress())

        return SimpleNamespace(
            findings=result.findings,
            result=result,
            review=review,
            work=work,
            decide=decide,
            study=study,
            exported=exported,
        )

    return reviewed


@pytest.fixture
def read_back(runtime, tmp_path):
    """A model's exported rows, their examples and, for a classifier, its probabilities."""

    def read_back(model_id):
        recipe, card = RECIPES[model_id], runtime.models.card(model_id)
        rows = recipe.rows(tmp_path / model_id)
        examples, failures = gather(rows, recipe.example, Progress())
        assert not failures
        if card.calibration:
            outputs = recipe.predict(runtime.engine(model_id), examples)
            examples |= decided(outputs, card.calibration, card.threshold)
        return SimpleNamespace(rows=rows, **examples)

    return read_back
