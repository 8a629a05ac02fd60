% The whole loop over plain HTTP. It reads ASKTELL_URL and ASKTELL_TOKEN.
% This file has not been run: it was written from MATLAB's documentation.

url = getenv('ASKTELL_URL');
if isempty(url)
    url = 'http://127.0.0.1:8000';
end
reading = weboptions('ContentType', 'json', 'Timeout', 120);  % the default is 5 seconds
if ~isempty(getenv('ASKTELL_TOKEN'))
    reading.HeaderFields = {'Authorization', ['Bearer ' getenv('ASKTELL_TOKEN')]};
end
writing = reading;
writing.MediaType = 'application/json';

% Stands in for yours.
experiment = @(p) 90 - (p.temperature - 72)^2 / 70 - 8 * strcmp(p.solvent, 'water');

% A reply's names become a struct's fields, so choose names that MATLAB allows there.
% Double braces put a list into one field, where single ones would make an array of structs.
temperature = struct('name', 'temperature', 'type', 'float', 'low', 20, 'high', 120);
solvent = struct('name', 'solvent', 'type', 'categorical', 'values', {{'water', 'ethanol'}});
definition = struct('name', 'from-matlab', 'budget', 8, 'parameters', {{temperature, solvent}}, ...
    'objectives', struct('name', 'yield', 'goal', 'maximize'));
study = webwrite([url '/studies'], definition, writing);
route = [url '/studies/from-matlab'];

while true
    asked = webwrite([route '/ask'], struct('uid', study.uid), writing);
    if strcmp(asked.status, 'done')
        break
    elseif strcmp(asked.status, 'wait')
        pause(asked.retry_after);
    else
        trial = asked.trials(1);
        result = struct('uid', study.uid, 'trial', trial.id, 'value', experiment(trial.params));
        webwrite([route '/tell'], result, writing);
    end
end

best = webread([route '/best'], reading);
disp(best.recommended(1).params)
