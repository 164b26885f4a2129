"""Tells a real package that is not installed from a module that the code made up.

No registry is asked: that would need the network, and anyone can register a name that models often invent.
"""

import re
import sys
from importlib.util import find_spec

# The import names of widely used packages, and of modules that some versions of Python lack.
_KNOWN = """
    Bio Crypto Cryptodome IPython Levenshtein MySQLdb OpenGL OpenSSL PIL PyPDF2 PyQt5 PyQt6 PySide2 PySide6
    accelerate aiofiles aiohttp aiosqlite airflow albumentations alembic altair annotationlib anthropic
    anyio apscheduler arrow astropy asynchat asyncore asyncpg attr attrs azure babel backoff bcrypt bidict
    bitarray black bleach blake3 bokeh boto3 botocore bottle bs4 cachetools cassandra catboost cattrs celery
    cerberus certifi cffi cgi chardet charset_normalizer chess click cloudpickle colorama confluent_kafka
    croniter crypt cryptography cupy cv2 cvxpy cython dash dask datasets dateparser dateutil deepdiff
    defusedxml diffusers dill distutils django dns docker docx docutils dotenv duckdb ecdsa einops
    elasticsearch email_validator emoji fabric faiss faker fastapi feedparser filelock fitz flask flask_cors
    flask_login flask_mail flask_restful flask_sqlalchemy flask_wtf flax folium freezegun fsspec fuzzywuzzy
    gensim geopandas geopy gevent git gmpy2 google gradio graphene graphviz grpc gym gymnasium h5py holidays
    html5lib httpx huggingface_hub humanize hypothesis idna igraph imageio imblearn imghdr imp inflect
    isodate itsdangerous jax jieba jinja2 jmespath joblib jose jsonpath_ng jsonschema jwt kafka keras kivy
    kubernetes langchain langchain_core langdetect lark librosa lightgbm lightning llama_index loguru lxml
    markdown markupsafe marshmallow matplotlib mechanize mlflow mock more_itertools motor moviepy
    mpl_toolkits mpmath msgpack mysql nacl natsort neo4j netCDF4 netaddr networkx nltk nose num2words numba
    numexpr numpy onnx onnxruntime openai openpyxl optuna orjson ortools packaging pandas parameterized
    paramiko passlib pdfminer pdfplumber peewee peft pendulum pexpect phonenumbers pika pint pkg_resources
    playwright plotly ply polars pptx prettytable prometheus_client prophet psutil psycopg psycopg2 pulp
    pyarrow pyautogui pycountry pydantic pydantic_settings pydub pygame pygments pymc pymongo pymysql pyodbc
    pyparsing pypdf pyperclip pyproj pyquery pyspark pytesseract pytest pytest_asyncio pytest_mock pytz
    qiskit qrcode rapidfuzz rasterio ray rdflib rdkit redis regex reportlab requests requests_mock responses
    rich rsa ruamel schedule scipy scrapy seaborn selenium sendgrid sentence_transformers serial setuptools
    shap shapely simplejson simpy six skimage sklearn slugify snowflake sortedcontainers soundfile spacy
    sqlalchemy sqlglot sqlmodel sqlparse starlette statsmodels streamlit stripe structlog sympy tabulate
    telnetlib tenacity tensorflow termcolor textblob texttable thefuzz tiktoken timm tokenizers toml tomli
    tomlkit toolz torch torchaudio torchvision tornado tqdm transformers trio tweepy twilio twisted typer
    typing_extensions tzlocal ujson umap unidecode urllib3 uvicorn validators wandb watchdog websocket
    websockets werkzeug wikipedia wordcloud wordninja wrapt wtforms xarray xgboost xlrd xlsxwriter xlwt
    xmltodict yaml yfinance z3 zmq
""".split()  # noqa: SIM905


def is_well_known(name: str) -> bool:
    """Whether a top-level module is in the standard library, or is that of a widely used package."""
    return name in _KNOWN or name in sys.stdlib_module_names


def is_real(name: str, task: str) -> bool:
    """Whether a top-level module is well known, is installed beside Amicus, or is one that the task names."""
    if not name.isidentifier():
        return False
    asked = rf"\b(?:import|install|from) `?{name}\b(?:[`.;]| import| as |$)|\b{name}`? (?:library|package)"
    if is_well_known(name) or re.search(asked, task, re.IGNORECASE | re.MULTILINE):
        return True
    spec = None if name in sys.modules else find_spec(name)
    return bool(spec and "-packages" in (spec.origin or ""))
