import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from petif_jax.cohort.cell_means import difference, f_test, fit_cell_means
from petif_jax.cohort.comparison import compare
from petif_jax.cohort.design import make_design
from petif_jax.cohort.stored import StoredStudy
from petif_jax.errors import InputError
from petif_jax.findings import has
from petif_jax.findings.groups import Groups

# Simulated: six WKY and five SHR rats at 3, 6 and 12 months.
KI = [
    [0.0296, 0.0255, 0.0207], [0.0217, 0.024, 0.0258], [0.0228, 0.0253, 0.022], [0.0252, 0.0272, 0.0269],
    [0.0188, 0.0143, 0.0139], [0.0172, 0.0139, 0.0155], [0.0332, 0.0256, 0.0412], [0.033, 0.0282, 0.0395],
    [0.0228, 0.033, 0.0298], [0.0372, 0.0326, 0.0419], [0.0341, 0.0307, 0.0447],
]  # fmt: skip
RATS = {
    "subject": np.repeat(range(11), 3),
    "strain": np.repeat(["WKY", "SHR"], [18, 15]),
    "age": ["3", "6", "12"] * 11,
}


def table_of(ki, subject=None, status="ok", region="Brain", **groups):
    scans = [f"s{index}" for index in range(len(ki))]
    subjects = scans if subject is None else list(map(str, subject))
    first = {"scan": scans, "subject": subjects, "region": region, "Ki_patlak": ki, "status": status}
    return pd.DataFrame(first | groups)


def compared(table, by="group", reference=None):
    study = StoredStudy(table, {})
    return compare(study, make_design(study, by.split(","), reference))


def test_two_groups_get_welchs_test_on_logarithms():
    rng = np.random.default_rng(0)
    control, treated = rng.lognormal(-3, 0.1, 9), rng.lognormal(-2.7, 0.4, 5)
    tables = compared(table_of([*treated, *control], group=["t"] * 5 + ["c"] * 9), reference="c").tables
    (row,), peer = (
        tables.contrasts.itertuples(),
        stats.ttest_ind(np.log(treated), np.log(control), equal_var=False),
    )
    assert (row.group, row.reference, row.model) == ("t", "c", "Welch")
    np.testing.assert_allclose([row.p, row.df], [peer.pvalue, peer.df])
    np.testing.assert_allclose([row.ratio_low, row.ratio_high], np.exp(peer.confidence_interval()))
    np.testing.assert_allclose(row.ratio, stats.gmean(treated) / stats.gmean(control))
    expected = [[len(own), own.mean(), own.std(ddof=1)] for own in (control, treated)]
    np.testing.assert_allclose(tables.groups[["n", "mean", "sd"]], expected)


def test_a_balanced_longitudinal_study_gives_the_anova_of_nlme():
    """nlme 3.1.162: anova(lme(log(Ki) ~ strain * age, d, random = ~ 1 | subject,
    contrasts = list(strain = "contr.sum", age = "contr.sum")), type = "marginal")"""
    effects = compared(table_of(np.ravel(KI), **RATS), "strain,age").tables.effects
    nlme = [
        [15.0806467, 1, 9, 0.0037122175],
        [2.2488584, 2, 18, 0.1343403683],
        [5.0679191, 2, 18, 0.0179520407],
    ]
    np.testing.assert_allclose(effects[["F", "df_effect", "df_error", "p"]], nlme, rtol=1e-3)


def test_a_longitudinal_study_with_dropouts_gives_the_estimates_and_errors_of_nlme():
    """nlme 3.1.162, on e <- d[-c(3, 17, 27, 32, 33), ]. By age, and then averaged over age:

    lme(log(Ki) ~ 0 + age + age:strain, e, random = ~ 1 | subject)
    lme(log(Ki) ~ strain * age, e, random = ~ 1 | subject, contrasts = list(age = "contr.sum"))
    """
    table = table_of(np.ravel(KI), **RATS).drop([2, 16, 26, 31, 32])
    rows = compared(table, "age,strain", "WKY").tables.contrasts.set_index("group")
    rows = rows.loc[["SHR, 3", "SHR, 6", "SHR, 12", "SHR"]]
    errors = np.log(rows["ratio_high"] / rows["ratio"]) / stats.t.ppf(0.975, rows["df"])
    np.testing.assert_allclose(
        np.log(rows["ratio"]), [0.35470859, 0.32297925, 0.65971992, 0.44580259], rtol=1e-3
    )
    np.testing.assert_allclose(errors, [0.13011662, 0.13820985, 0.14512394, 0.11659822], rtol=1e-3)
    assert rows["p"]["SHR"] == pytest.approx(0.0040686, rel=0.1)  # nlme counts 9 degrees of freedom


def test_animals_scanned_before_and_after_get_the_paired_test():
    before, _, after = np.transpose(KI)
    table = table_of([*before, *after], [*range(11)] * 2, group=["before"] * 11 + ["after"] * 11)
    comparison = compared(table)
    paired = stats.ttest_rel(np.log(after), np.log(before))
    assert comparison.tables.contrasts["p"].item() == pytest.approx(paired.pvalue, rel=1e-3)
    assert has(comparison.findings, Groups.SUBJECTS_PAIRED)


def test_scanning_an_animal_again_does_not_count_as_another_animal():
    tables = compared(table_of(np.ravel(KI), **RATS), "strain").tables
    means = np.log(KI).mean(1)
    assert tables.contrasts["p"].item() == pytest.approx(
        stats.ttest_ind(means[6:], means[:6]).pvalue, rel=1e-3
    )
    assert tables.groups[["n", "scans"]].to_numpy().tolist() == [[6, 18], [5, 15]]


def test_small_unequal_groups_keep_the_error_rate():
    rng, cells = np.random.default_rng(1), np.repeat([0, 1, 2], [4, 8, 6])
    fits = [
        fit_cell_means(rng.normal(0, np.array([3, 1, 1])[cells]), cells, np.arange(18)) for _ in range(600)
    ]
    assert 0.03 < np.mean([f_test(fit, np.eye(3) - 1 / 3).p < 0.05 for fit in fits]) < 0.085
    _, low, high = np.transpose([difference(fit, np.array([1, -1, 0])) for fit in fits])
    assert 0.92 < np.mean((low < 0) & (high > 0)) < 0.97


def test_values_below_zero_stay_in_and_get_fiellers_interval():
    control, treated = np.array([5, 6, 7, 4, 6.5, 5.5]), np.array([-1, 2, 0.5, 3, 1, 0])
    table = table_of([*control, *treated], group=["c"] * 6 + ["t"] * 6)
    (row,), peer = (
        compared(table).tables.contrasts.itertuples(),
        stats.ttest_ind(treated, control, equal_var=False),
    )

    def excess(ratio):
        return abs(stats.ttest_ind(treated, ratio * control, equal_var=False).statistic) - stats.t.ppf(
            0.975, peer.df
        )

    ends = [optimize.brentq(excess, *span) for span in ((-1, row.ratio), (row.ratio, 1))]
    np.testing.assert_allclose([row.ratio, row.p], [treated.mean() / control.mean(), peer.pvalue])
    np.testing.assert_allclose([row.ratio_low, row.ratio_high], ends)
    np.testing.assert_allclose([row.difference_low, row.difference_high], peer.confidence_interval())
    assert row.scale == "linear" and has(row.notes, Groups.NOT_ON_LOG_SCALE)
    (turned,) = compared(table, reference="t").tables.contrasts.itertuples()
    assert np.isnan(turned.ratio) and turned.p == pytest.approx(row.p)


def test_p_is_adjusted_over_the_regions_and_groups_of_a_measure():
    rng = np.random.default_rng(2)
    groups = np.repeat(["a", "b", "c"], 5)
    table = pd.concat(
        [
            table_of(rng.lognormal(np.repeat([0, 0.3, 0.5], 5), 0.2), region=name, group=groups)
            for name in "XY"
        ],
        ignore_index=True,
    )
    rows = compared(table).tables.contrasts.sort_values("p")
    np.testing.assert_allclose(rows["p_adjusted"], np.maximum.accumulate(1 - (1 - rows["p"]) ** [4, 3, 2, 1]))


def test_the_result_is_given_with_and_without_flagged_scans():
    ki, status = [1, 1.1, 0.9, 1, 2, 2.1, 1.9, 0.2], ["ok"] * 7 + ["check the input"]
    table = table_of(ki, status=status, group=[*"aaaabbbb"])
    comparison = compared(table)
    assert comparison.tables.groups["n"].tolist() == [4, 4]
    pd.testing.assert_frame_equal(comparison.unflagged.contrasts, compared(table[:7]).tables.contrasts)
    assert has(comparison.findings, Groups.FLAGGED_SCANS_DECIDE)
    assert compared(table.assign(status="holds urine")).unflagged.contrasts.empty


@pytest.mark.parametrize("subject", [None, [0, 1, 2] * 2])
def test_equal_values_are_no_difference(subject):
    (row,) = compared(table_of([0.03] * 6, subject, group=[*"aaabbb"])).tables.contrasts.itertuples()
    assert row.ratio == pytest.approx(1) and row.p > 0.99


def test_groups_as_people_type_them():
    ages = ["12", "3.0", " 3", "12", "n/a", "3", "12"]
    comparison = compared(table_of(np.ravel(KI)[:7], Age=ages), "age")
    assert comparison.tables.groups[["group", "n"]].to_numpy().tolist() == [["3.0", 3], ["12", 3]]
    assert has(comparison.findings, Groups.SCANS_WITHOUT_GROUP)
    alleles = compared(table_of(np.ravel(KI)[:4], group=["AA", "AA", "Aa", "Aa"]), reference="Aa")
    assert alleles.design.levels == (("Aa", "AA"),) and has(alleles.findings, Groups.GROUPS_SPELT_ALIKE)


def test_a_group_that_has_died_out_is_compared_at_the_ages_that_it_reached():
    table = table_of(np.ravel(KI), **RATS).drop([20, 23, 26, 29])
    comparison = compared(table, "strain,age", "WKY,6")
    rows = comparison.tables.contrasts.set_index("group")
    assert list(rows.index) == ["SHR", "SHR, 6", "SHR, 3", "3", "WKY, 12"]
    assert rows["ratio"]["SHR"] == pytest.approx(stats.gmean(rows["ratio"][["SHR, 3", "SHR, 6"]]))
    assert has(comparison.findings, Groups.LONE_ANIMALS)


@pytest.mark.parametrize(
    ("by", "reference", "message"),
    [
        ("sex", None, "no column 'sex'.*choose among group, lone, same, twin"),
        ("lone", None, "group 'y' has one animal"),
        ("same", None, "only the group 'z'"),
        ("group", "c", "'c' cannot be the `reference`; choose among a, b"),
        ("group", "a,b", "one for each column"),
        ("group,group", None, "two different"),
        ("group,twin", None, "must differ from the other in one column only"),
    ],
)
def test_bad_designs_are_refused(by, reference, message):
    table = table_of([1, 2, 3, 4.0], group=[*"aabb"], lone=[*"xxxy"], same="z", twin=[*"ppqq"])
    with pytest.raises(InputError, match=message):
        compared(table, by, reference)
