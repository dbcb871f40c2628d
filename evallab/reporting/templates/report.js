"use strict";

const getElement = (id) => document.getElementById(id);

function formatNumber(value, digits) {
  if (Number.isNaN(value)) return "undefined";
  const options = { minimumFractionDigits: digits, maximumFractionDigits: digits };
  return value.toLocaleString("en", { ...options, signDisplay: "negative" });
}

function findNearestIndex(values, target) {
  const distances = values.map((value) => Math.abs(value - target));
  return distances.indexOf(Math.min(...distances));
}

/** Link a number field to a slider that moves over a list of values. */
function createControl(id, isValid, requirement, onChange) {
  const field = getElement(id);
  const slider = getElement(`${id}-slider`);
  const control = {
    value: NaN,
    stops: [],
    configure(stops, value, isDisabled = false) {
      control.stops = [...new Set([...stops, value])].sort((a, b) => a - b);
      slider.max = control.stops.length - 1;
      field.disabled = slider.disabled = isDisabled;
      control.setValue(value);
    },
    setValue(value, isTyped = false) {
      control.value = value;
      const text = String(Number(value.toPrecision(id === "threshold" ? 10 : 4)));
      if (!isTyped) field.value = text;
      field.setCustomValidity("");
      slider.value = findNearestIndex(control.stops, value);
      slider.setAttribute("aria-valuetext", text);
    },
    getError: () => (field.validity.customError ? requirement : ""),
  };
  slider.addEventListener("input", () => {
    control.setValue(control.stops[slider.valueAsNumber]);
    onChange();
  });
  field.addEventListener("input", () => {
    if (isValid(field.valueAsNumber)) control.setValue(field.valueAsNumber, true);
    else field.setCustomValidity(requirement);
    onChange();
  });
  return control;
}

/** Return the confusion counts of `score >= threshold`, and the threshold that they are for. */
function countConfusion(data, model, threshold) {
  const index = model.hasEveryLevel
    ? model.levels.findLastIndex((level) => level >= threshold)
    : findNearestIndex(model.levels, threshold);
  const tp = model.tp[index] ?? 0;
  const fp = model.fp[index] ?? 0;
  return {
    counts: { tp, fn: data.positiveCount - tp, fp, tn: data.rowCount - data.positiveCount - fp },
    appliedThreshold: model.hasEveryLevel ? threshold : model.levels[index],
  };
}

function restatePer1000(counts, prevalence) {
  const positiveWeight = (1000 * prevalence) / (counts.tp + counts.fn);
  const negativeWeight = (1000 * (1 - prevalence)) / (counts.fp + counts.tn);
  return {
    tp: counts.tp * positiveWeight,
    fn: counts.fn * positiveWeight,
    fp: counts.fp * negativeWeight,
    tn: counts.tn * negativeWeight,
  };
}

/** Return 1 / (1 + costRatio), on the scale of a model calibrated at `trainingPrevalence`. */
function computeCostThreshold(costRatio, prevalence, trainingPrevalence) {
  const toOdds = (probability) => probability / (1 - probability);
  const shift = trainingPrevalence === null ? 1 : toOdds(prevalence) / toOdds(trainingPrevalence);
  return 1 / (1 + costRatio * shift);
}

function describeNetBenefit(netBenefit, flagAllBenefit) {
  const alternative = flagAllBenefit > 0 ? "flagging everyone" : "flagging no one";
  const lead = netBenefit - Math.max(flagAllBenefit, 0);
  if (Math.abs(lead) < 0.05) return `Here the model is no better than ${alternative}.`;
  const comparison = lead > 0 ? "better" : "worse";
  const size = formatNumber(Math.abs(lead), 1);
  return `Here the model is ${comparison} than ${alternative}, by ${size} cases per 1,000.`;
}

function startExplorer(data) {
  const select = getElement("model");
  const getModel = () => data.models[select.selectedIndex];
  const threshold = createControl(
    "threshold", Number.isFinite, "The threshold must be a number.", showResults);
  const costRatio = createControl(
    "cost-ratio", (value) => value > 0, "The cost ratio must be greater than 0.", showResults);
  const percent = createControl(
    "prevalence", (value) => value > 0 && value < 100,
    "The prevalence must be between 0 and 100.", showResults);

  function showResults() {
    const { counts, appliedThreshold } = countConfusion(data, getModel(), threshold.value);
    const rates = restatePer1000(counts, percent.value / 100);
    const { tp, fn, fp, tn } = rates;
    for (const [cell, rate] of Object.entries(rates)) {
      getElement(cell).textContent = formatNumber(rate, rate > 0 && rate < 10 ? 1 : 0);
      getElement(`${cell}-count`).textContent = formatNumber(counts[cell], 0);
      getElement(`${cell}-bar`)?.style.setProperty("width", `${rate / 10}%`);
    }
    const proportions = {
      recall: tp / (tp + fn),
      specificity: tn / (tn + fp),
      precision: tp / (tp + fp),
      npv: tn / (tn + fn),
    };
    for (const [id, value] of Object.entries(proportions)) {
      getElement(id).textContent = formatNumber(value, 3);
    }
    const netBenefit = tp - fp / costRatio.value;
    const flagAllBenefit = tp + fn - (fp + tn) / costRatio.value;
    getElement("net-benefit").textContent = formatNumber(netBenefit, 1);
    getElement("net-benefit-all").textContent = formatNumber(flagAllBenefit, 1);
    const error = [threshold, costRatio, percent].map((each) => each.getError()).join(" ").trim();
    const note = appliedThreshold === threshold.value ? "" :
      ` The counts are for the nearest stored threshold, ${Number(appliedThreshold.toPrecision(10))}.`;
    const verdict = getElement("verdict");
    verdict.textContent = error || describeNetBenefit(netBenefit, flagAllBenefit) + note;
    const isBetter = netBenefit - Math.max(flagAllBenefit, 0) >= 0.05;
    verdict.className = isBetter && !error ? "answer" : "warning";
  }

  function selectModel() {
    const model = getModel();
    threshold.configure(model.stops, model.threshold, model.kind === "labels");
    getElement("match").disabled = model.kind !== "probabilities";
    showResults();
  }

  function restoreDefaults() {
    select.selectedIndex = data.modelIndex;
    costRatio.configure(data.costRatioStops, data.costRatio);
    percent.configure(data.percentStops, data.percent);
    selectModel();
  }

  select.addEventListener("change", selectModel);
  getElement("restore").addEventListener("click", restoreDefaults);
  getElement("match").addEventListener("click", () => {
    const isRestated = percent.value !== data.samplePercent;
    const prevalence = isRestated ? percent.value / 100 : data.trainingPrevalence;
    threshold.setValue(computeCostThreshold(costRatio.value, prevalence, data.trainingPrevalence));
    showResults();
  });
  restoreDefaults();
  getElement("explorer-form").hidden = false;
}

// For browsers without ::details-content, which report.css uses to print the folded sections.
addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const setOpen = (isOpen) => folded.forEach((details) => (details.open = isOpen));
  setOpen(true);
  addEventListener("afterprint", () => setOpen(false), { once: true });
});

const explorerData = getElement("explorer-data");
if (explorerData) startExplorer(JSON.parse(explorerData.textContent));
