"""The main journey in a stock Firefox, which Playwright cannot drive."""

import pytest
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import Select, WebDriverWait

from tests.support.postgres import require_program
from tests.support.server import answer, wait_for
from tests.web.visit import PATIENCE_MS, as_csv, patients, percent


@pytest.fixture
def firefox(tmp_path):
    options = webdriver.FirefoxOptions()
    options.binary_location = str(require_program("firefox-esr"))
    options.add_argument("-headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    service = webdriver.FirefoxService(executable_path=str(require_program("geckodriver")))
    with webdriver.Firefox(options, service) as driver:
        yield driver


def test_from_a_file_to_a_risk(firefox, site, tmp_path):
    patience = WebDriverWait(firefox, PATIENCE_MS / 1000, 0.05, [StaleElementReferenceException])

    def find(xpath):
        return patience.until(lambda _: firefox.find_element(By.XPATH, f"//*[@id='view'][not(@inert)]{xpath}"))

    def field(label):
        return find(f"//*[@id=//label[.='{label}']/@for]")

    def press(words):
        find(f"//*[self::button or self::a or self::label][.='{words}']").click()

    table = patients()
    (tmp_path / "ward.csv").write_text(as_csv(table | {"bmi": ["unknown", *table["bmi"][1:]]}))
    firefox.get(site.url)
    find("//input[@type='file']").send_keys(str(tmp_path / "ward.csv"))
    press("Treat “unknown” as missing in bmi")
    find("//section[h2='Columns'][not(.//button[starts-with(., 'Treat')])]")
    Select(field("Outcome")).select_by_value("ill")
    for name in ("age", "bmi"):
        press(name)
    press("Fit the model")
    find("//section[h2='About this model']")
    model = firefox.current_url.partition("model=")[2].partition("&")[0]
    press("Curves")
    find("//section[h2='Bandwidth']")
    patience.until(lambda _: find("//img").get_property("naturalWidth") > 0)

    press("Performance")
    press("Check how well it predicts")
    evaluation = answer(site.client.post(f"/v1/models/{model}/evaluate", json={}))
    assert find("//div[dt='AUC']/dd").text.startswith(f"{evaluation['auc']:.3f}")
    press("Use and share")
    press("Download the report")
    wait_for(lambda: any(model in file.read_text() for file in tmp_path.glob("*-report.html")))

    press("Calculator")
    field("age").send_keys("70")
    field("bmi").send_keys("27,5")
    asked = site.client.post(f"/v1/models/{model}/predict", json={"rows": [{"age": 70, "bmi": 27.5}]})
    risk = percent(answer(asked)["predictions"][0]["probability"])
    find(f"//p[.='{risk}']")
    firefox.refresh()
    assert find(f"//*[local-name()='text'][.='This case {risk}']").is_displayed()
