"""The experiments of three papers, and which of their claims hold."""

from ..backtests.settings import ReplicationOptions

# Each has a folder, in which `experiment` runs it, `claims` checks it, and `page` shows it.
PAPERS = {
    "golovachev": "Golovachev, Forecasting the U.S. Stock Market via Levenberg-Marquardt and Haken "
    "Artificial Neural Networks Using ICA&PCA Pre-Processing Techniques",
    "hansson": "Hansson, On stock return prediction with LSTM networks",
    "chen": "Chen, Stock Price Prediction via Deep Belief Networks",
}
SETTINGS = ("data", *ReplicationOptions.__annotations__)
