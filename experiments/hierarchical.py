"""A marker measured four times in a patient, at a clinic with its own bias and precision."""

import pymc as pm


def build(effect: float = 1.5) -> pm.Model:
    """Five latent variables lie between the diagnosis and the readings."""
    with pm.Model(coords={"class": ["healthy", "sick"]}) as model:
        y = pm.Bernoulli("y", 0.3)
        severity = pm.Gamma("severity", 6, 6)
        clinic_bias = pm.StudentT("clinic_bias", nu=5, sigma=0.3)
        precision = pm.Gamma("precision", 8, 8)
        level = pm.Normal("level", effect * y * severity, 0.4)
        drift = pm.Normal("drift", 0.1 * y, 0.1)
        mean = level + clinic_bias + drift * [0, 1, 2, 3]
        pm.Normal("readings", mean, precision**-0.5)
    return model
