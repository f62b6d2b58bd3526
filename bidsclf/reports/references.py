"""The literature that a report's methods cite."""

import re
from collections.abc import Sequence

REFERENCES = {
    "ashburner2000": "Ashburner J, Friston KJ (2000). Voxel-based morphometry: the methods. NeuroImage 11, 805-821.",
    "cortes1995": "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20, 273-297.",
    "dukart2011": "Dukart J, Schroeter ML, Mueller K (2011). Age correction in dementia: matching to a healthy brain. "
    "PLoS ONE 6, e22193.",
    "fonov2011": "Fonov V, Evans AC, Botteron K, et al. (2011). Unbiased average age-appropriate atlases for pediatric "
    "studies. NeuroImage 54, 313-327.",
    "freedman1983": "Freedman D, Lane D (1983). A nonstochastic interpretation of reported significance levels. "
    "Journal of Business and Economic Statistics 1, 292-298.",
    "guyon2002": "Guyon I, Weston J, Barnhill S, Vapnik V (2002). Gene selection for cancer classification using "
    "support vector machines. Machine Learning 46, 389-422.",
    "haufe2014": "Haufe S, Meinecke F, Görgen K, et al. (2014). On the interpretation of weight vectors of linear "
    "models in multivariate neuroimaging. NeuroImage 87, 96-110.",
    "lancaster2007": "Lancaster JL, Tordesillas-Gutiérrez D, Martinez M, et al. (2007). Bias between MNI and Talairach "
    "coordinates analyzed using the ICBM-152 brain template. Human Brain Mapping 28, 1194-1205.",
    "manera2020": "Manera AL, Dadar M, Fonov V, Collins DL (2020). CerebrA, registration and manual label correction "
    "of Mindboggle-101 atlas for MNI-ICBM152 template. Scientific Data 7, 237.",
    "newcombe1998": "Newcombe RG (1998). Improved confidence intervals for the difference between binomial "
    "proportions based on paired data. Statistics in Medicine 17, 2635-2650.",
    "newcombe2006": "Newcombe RG (2006). Confidence intervals for an effect size measure based on the Mann-Whitney "
    "statistic. Part 2: asymptotic methods and evaluation. Statistics in Medicine 25, 559-573.",
    "ojala2010": "Ojala M, Garriga GC (2010). Permutation tests for studying classifier performance. Journal of "
    "Machine Learning Research 11, 1833-1863.",
    "retico2015": "Retico A, Bosco P, Cerello P, et al. (2015). Predictive models based on support vector machines: "
    "whole-brain versus regional analysis of structural MRI in the Alzheimer's disease. Journal of Neuroimaging 25, "
    "552-563.",
    "worsley1996": "Worsley KJ, Marrett S, Neelin P, et al. (1996). A unified statistical approach for determining "
    "significant signals in images of cerebral activation. Human Brain Mapping 4, 58-73.",
    "zhang2011": "Zhang D, Wang Y, Zhou L, Yuan H, Shen D (2011). Multimodal classification of Alzheimer's disease and "
    "mild cognitive impairment. NeuroImage 55, 856-867.",
}
_CITATION = re.compile(rf"\[@({'|'.join(REFERENCES)})\]")


def number_citations(paragraphs: Sequence[str]) -> tuple[list[str], list[str]]:
    """The paragraphs with each `[@key]` as a number, and the references in that order."""
    keys = list(dict.fromkeys(key for paragraph in paragraphs for key in _CITATION.findall(paragraph)))
    numbered = [_CITATION.sub(lambda match: f"[{keys.index(match[1]) + 1}]", paragraph) for paragraph in paragraphs]
    return numbered, [REFERENCES[key] for key in keys]
