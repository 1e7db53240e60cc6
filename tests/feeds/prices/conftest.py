import pytest

from nextbar.feeds.load import load_data


@pytest.fixture
def load(tmp_path):
    """Loads a DataFrame, or lines of text, by way of a file."""

    def load(rows, name="x.csv", header=True, **options):
        path = tmp_path / name
        if isinstance(rows, str):
            path.write_text(rows, encoding="utf-8")
        elif name.endswith(".xlsx"):
            rows.to_excel(path, index=False, header=header)
        elif name.endswith(".parquet"):
            rows.to_parquet(path)
        else:
            rows.to_csv(path, index=False, header=header)
        return load_data(path, **options)

    return load
